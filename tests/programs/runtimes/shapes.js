// Burns CPU under a known chain of calls: shapes.js MILLISECONDS.
let sink = 0;

function burn() {
  const end = Date.now() + Number(process.argv[2]);
  while (Date.now() < end) for (let i = 0; i < 100000; i++) sink = (sink * 31 + i) | 0;
}
function inner() {
  burn();
}
function middle() {
  // Through a builtin.
  [1].forEach(inner);
}
function outer() {
  middle();
}
outer();
