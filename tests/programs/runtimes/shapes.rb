# Call stacks of known shapes. Usage: shapes.rb SHAPE MILLISECONDS

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :millisecond)

def add(total, number) = (total + number) & 0xffff

def burn(milliseconds)
  finish = cpu_time + milliseconds
  total = 0
  while cpu_time < finish
    number = 0
    total = add(total, number += 1) while number < 5000 # hot line
  end
end

module Geometry
  class Shape
    def initialize(&work)
      "sets a special variable" =~ /special/
      [1].each { work.call } # in a method
    end

    def self.make(&work) = new(&work)
  end
end

def outer(&work) = Geometry::Shape.make(&work)

def deep(depth, &work) = depth.zero? ? outer(&work) : deep(depth - 1, &work)

# Its last line is far into the index of lines.
eval "def long(time)\n#{"time += 0\n" * 150}burn(time)\nend", binding, "long.rb", 1

def compress(milliseconds)
  require "zlib"
  data = Random.bytes(1 << 18)
  finish = cpu_time + milliseconds
  Zlib::Deflate.deflate(data) while cpu_time < finish
end

def doze = sleep(0.05)

# Little but entries into the interpreter, and exits from it.
def yields(milliseconds)
  finish = cpu_time + milliseconds
  numbers = [0] * 5000
  numbers.each_entry { _1 } while cpu_time < finish
end

time = Integer(ARGV[1])
case ARGV[0]
when "plain" then 50.times { outer { burn(time / 50) } }
when "all"
  50.times { outer { burn(time / 50) } }
  [Thread.new { compress(time) }, Thread.new { long(time) }].each(&:join)
  [1].each_entry { yields(time) }
  Enumerator.new { |results| results << burn(time) }.next
  doze
when "deep" then deep(500) { burn(time) }
when "too_deep" then deep(2000) { burn(time) }
when "reuse"
  20.times do |number|
    eval "def made_#{number} = burn(#{time / 20})", binding, "file_#{number}"
    send "made_#{number}"
    Object.remove_method "made_#{number}"
    GC.start
  end
when "compiling"
  finish = cpu_time + time
  define = -> { eval "def fresh(x) = #{"x.odd? ? x + 1 : " * 20}x" }
  define.call and 40.times { fresh(_1) } while cpu_time < finish
when "until_killed"
  puts "ready"
  $stdout.flush
  loop { outer { burn(time) } }
end
