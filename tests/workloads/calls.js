// a > b > c, each busy for 1, 2 and 4 ms of its own, 40 times. The argument says how it then ends.
"use strict";

function spin(ms) {
  for (const end = process.hrtime.bigint() + BigInt(ms * 1e6); process.hrtime.bigint() < end; );
}
function c() {
  spin(4);
}
function b() {
  spin(2);
  c();
}
function a() {
  spin(1);
  b();
}
function farewell() {}

const ready = () => require("fs").writeSync(1, "ready\n");
const idle = () => setInterval(() => {}, 1000) && ready();
const endings = {
  return() {},
  exit: () => process.exit(7),
  throw() {
    throw new Error("on purpose");
  },
  kill: () => process.kill(process.pid, "SIGKILL"),
  idle,
  busy() {
    for (ready(); ; );
  },
  handle() {
    const leave = () => process.exit(40 + process.listenerCount("SIGINT"));
    process.once("SIGINT", () => setTimeout(leave, 100));
    idle();
  },
  unhandle() {
    process.on("SIGINT", farewell).off("SIGINT", farewell);
    idle();
  },
};

for (let i = 0; i < 40; i++) a();
process.on("exit", farewell);
endings[process.argv[2] ?? "return"]();
