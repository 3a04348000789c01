// node paths.js spin|block|exec|worker|brief: stays in outer() > inner(), or in their twins.
'use strict';
const {execFileSync} = require('child_process');
const fs = require('fs');
const {Worker, isMainThread} = require('worker_threads');

function inner(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum += Math.sqrt(i); // the hot line
  return sum;
}

function outer(rounds) {
  for (let i = 0; i < rounds; i++) inner(1e5);
}

function innerRead() {
  fs.writeSync(1, 'ready\n');
  if (mode === 'exec') execFileSync('cat', {stdio: 'inherit'});
  else fs.readSync(0, Buffer.alloc(1));
}

function outerRead() {
  innerRead();
}

const mode = isMainThread ? process.argv[2] : 'spin';
if (mode === 'worker') {
  new Worker(__filename);
} else if (mode === 'block' || mode === 'exec') {
  outerRead();
} else {
  outer(100);
  fs.writeSync(1, 'ready\n');
  outer(mode === 'brief' ? 1000 : Infinity);
}
