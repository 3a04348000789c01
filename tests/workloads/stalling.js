// node stalling.js PERIOD_MS: a lightly loaded event loop that waits 300 ms for a child in every
// period, and prints each such stall as stalling.c does.
'use strict';
const {execFileSync} = require('child_process');
const fs = require('fs');

const nowNs = () => BigInt(Math.round((performance.timeOrigin + performance.now()) * 1e6));

function rotateLogs() {
  const start = nowNs();
  execFileSync('sleep', ['0.3']);
  fs.writeSync(1, `child ${process.pid} ${start} ${nowNs() - start} 0\n`);
}

setInterval(function serve() { JSON.parse(JSON.stringify(process.versions)); }, 10);
setInterval(rotateLogs, Number(process.argv[2]));
fs.writeSync(1, 'ready\n');
