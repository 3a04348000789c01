// Crosses between JavaScript and native code in the way that its argument names, until killed.
'use strict';
const { execFileSync } = require('child_process');
const fs = require('fs');
const { Worker, isMainThread } = require('worker_threads');
const zlib = require('zlib');

const text = 'the quick brown fox 1234 '.repeat(400);
const buffer = Buffer.alloc(1 << 16);
const zeros = fs.openSync('/dev/zero');

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

const modes = {
  calls: () => fibonacci(25),
  builtins() {
    const counts = new Map();
    for (const word of text.split(' ').sort((a, b) => (a < b ? -1 : 1)))
      counts.set(word + word.length, (counts.get(word) ?? 0) + 1);
    return JSON.parse(JSON.stringify([...counts]));
  },
  regexp: () => /(\w+\s)+\d+x/.test(text.slice(0, 500)),
  library: () => zlib.deflateSync(text),
  kernel: () => fs.readSync(zeros, buffer),
  garbage: () => Array.from({ length: 200000 }, (_, i) => ({ i })),
  child: () => execFileSync('sleep', ['1000']),
  read: () => fs.readSync(0, buffer),
};

function repeat(work) {
  for (;;) work();
}

if (!isMainThread) {
  fs.writeSync(1, 'ready\n');
  repeat(modes.calls);
} else if (process.argv[2] === 'worker') {
  new Worker(__filename);
} else {
  fs.writeSync(1, 'ready\n');
  repeat(modes[process.argv[2]]);
}
