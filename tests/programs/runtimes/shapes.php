<?php
// Stacks of known shapes: php shapes.php SHAPE MILLISECONDS

namespace Shapes;

function cpu_ms(): float
{
    $usage = getrusage();
    return ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1e3
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e3;
}

function burn(float $ms): int
{
    for ($end = cpu_ms() + $ms, $sum = 0; cpu_ms() < $end;) {
        for ($i = 0; $i < 100000; $i++) {
            $sum = ($sum * 31 + $i) % 1000003; // hot line
        }
    }
    return $sum;
}

class Shape
{
    public function __construct(float $ms)
    {
        burn($ms); // in a method
    }

    public static function make(float $ms): void
    {
        array_map(fn($each) => new Shape($each), [$ms]);
    }
}

function callback(float $ms): void
{
    $maker = new class {
        public function run(float $ms): void
        {
            Shape::make($ms);
        }
    };
    $maker->run($ms);
}

function innermost(float $ms): \Generator
{
    yield 0;
    yield burn($ms);
}

function between(float $ms): \Generator
{
    yield from innermost($ms);
}

function outermost(float $ms): \Generator
{
    yield from between($ms);
}

function generators(float $ms): void
{
    iterator_to_array(outermost($ms));
}

function fiber(float $ms): void
{
    (new \Fiber(burn(...)))->start($ms);
}

function pattern(float $ms): void
{
    $text = str_repeat('some words and 12 numbers ', 20000);
    for ($end = cpu_ms() + $ms; cpu_ms() < $end;) {
        preg_match('/(\w+) (\d+) \1/', $text);
    }
}

function doze(float $ms): void
{
    burn(100);
    usleep((int) $ms * 1000);
}

// Each request under FPM runs a function of its own, at the addresses of the last one's.
function request(float $ms): void
{
    $number = (int) $_SERVER['NUMBER'];
    eval("function made_$number() { Shapes\\burn($ms); }");
    $number % 2 ? odd("made_$number") : even("made_$number");
}

function odd(string $function): void
{
    $function();
}

function even(string $function): void
{
    $function();
}

('Shapes\\' . ($argv[1] ?? 'request'))((float) ($argv[2] ?? 30));
