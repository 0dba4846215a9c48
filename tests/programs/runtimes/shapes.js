// Burns CPU under a known chain of calls: shapes.js MILLISECONDS.
let sink = 0;

function burn() {
  const end = process.cpuUsage().user + 1000 * Number(process.argv[2]);
  while (process.cpuUsage().user < end) for (let i = 0; i < 1000000; i++) sink = (sink * 31 + i) | 0;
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
