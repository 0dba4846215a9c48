// Burns CPU in small functions that an optimiser inlines: tiers.js MILLISECONDS [SHAPE].
const { Worker, isMainThread, workerData } = require('node:worker_threads');

const [milliseconds, shape] = isMainThread ? process.argv.slice(2) : workerData;

function spin(work) {
  const end = process.cpuUsage().user + 1000 * Number(milliseconds);
  while (process.cpuUsage().user < end) {
    work(); // in spin
  }
}

function leaf(x) {
  for (let i = 0; i < 300; i++) x = (x * 31 + i) | 0; // in leaf
  return x;
}

class Middle {
  größe(x) {
    const next = x + 1;
    return leaf(next) + 1; // in größe
  }
}

const holder = { middle: new Middle() };
holder.inferred = function () {
  let sum = 0;
  for (let i = 0; i < 200; i++) sum ^= holder.middle.größe(i); // in inferred
  return sum;
};

// Each turn has new functions, whose names say which may call which. Those of earlier turns are
// collected, so that their addresses are used again.
let turn = 0;
function churn() {
  turn++;
  const source = `
    function callee_${turn}(x) { for (let i = 0; i < 300; i++) x = (x * 31 + i) | 0; return x; }
    (function caller_${turn}() {
      let sum = 0;
      for (let i = 0; i < 20000; i++) sum ^= callee_${turn}(i);
      return sum;
    })`;
  eval(source)();
  globalThis.gc();
}

const text = 'ab'.repeat(300);
function match() {
  return /(a|b)*[cd]/.test(text);
}

// (func (export "count") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))))
const COUNT = '0061736d0100000001050160017f000302010007090105636f756e7400000a10010e000340200041016b22000d000b0b';
let count;
function assembly() {
  count ??= new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(COUNT, 'hex'))).exports.count;
  count(1000000);
}

if (shape === 'worker') {
  new Worker(__filename, { workerData: [milliseconds] });
} else {
  spin({ churn, match, assembly }[shape] ?? holder.inferred);
}
