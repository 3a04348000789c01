// node --expose-gc --always-sparkplug --no-opt churn.js RUN_MS REST_MS: compiles, runs and discards
// functions without end. Function job_N spends its time in marker_K, where K is N modulo MARKERS,
// so a stack shows whether its name is stale.
'use strict';
const fs = require('fs');
const vm = require('vm');

const MARKERS = 61;
const JOBS_PER_COLLECTION = 4;
const [runMs, restMs] = process.argv.slice(2).map(Number);
const cell = new Int32Array(new SharedArrayBuffer(4));

const markers = Array.from({length: MARKERS}, (_, k) =>
  vm.runInThisContext(
    `(function marker_${k}() { let s = 0; for (let i = 0; i < 20000; i++) s ^= i; return s; })`,
    'markers.js'));

// Code that is run once, and shifts the addresses of the rest.
function litter(n) {
  for (let i = 0; i < (n % 7) * 5; i++)
    vm.runInThisContext(`(function litter_${n}_${i}() { return ${i}; })()`, 'litter.js');
}

function runJob(n) {
  const job = vm.runInThisContext(
    `(function job_${n}(marker, end) { while (Date.now() < end) marker(); })`, 'jobs.js');
  job(markers[n % MARKERS], Date.now() + runMs);
}

fs.writeSync(1, 'ready\n');
for (let n = 0; ; n++) {
  litter(n);
  runJob(n);
  if (n % JOBS_PER_COLLECTION === 0) gc();
  Atomics.wait(cell, 0, 0, restMs);
}
