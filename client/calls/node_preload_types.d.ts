// What node_preload.js uses of Node, and of the DevTools protocol's Profiler and Debugger domains.

declare const __filename: string;
declare function require(name: string): unknown;
declare const process: {
  pid: number;
  env: Record<string, string | undefined>;
  emit: (...args: unknown[]) => boolean;
  reallyExit: (...args: unknown[]) => void;
  listenerCount(event: string): number;
  kill(pid: number, signal: string): void;
};

interface V8Script {
  scriptId: string;
  startLine: number;
  startColumn: number;
}

interface V8Range {
  startOffset: number;
  endOffset: number;
  count: number;
}

interface V8Coverage {
  scriptId: string;
  url: string;
  functions: { functionName: string; ranges: V8Range[]; isBlockCoverage: boolean }[];
}

interface V8Frame {
  functionName: string;
  scriptId: string;
  lineNumber: number;
  columnNumber: number;
}

interface V8Profile {
  nodes: { id: number; callFrame: V8Frame; children?: number[] }[];
  samples: number[];
  timeDeltas: number[];
  startTime: number;
  endTime: number;
}

interface NodeEmitter {
  on(event: string, listener: (argument: any) => void): this;
}

declare module "net" {
  const Socket: new (options: { fd: number; readable: boolean; writable: boolean }) => NodeEmitter;
}

declare module "inspector" {
  interface Session extends NodeEmitter {
    connect(): void;
    connectToMainThread(): void;
    disconnect(): void;
    post(method: string, params: object, done?: (error: Error | null, got: unknown) => void): void;
  }
  const Session: new () => Session;
}

declare module "worker_threads" {
  const isMainThread: boolean;
  const Worker: new (
    source: string,
    options: { eval: true; execArgv: string[]; env: Record<string, string> },
  ) => NodeEmitter & { unref(): void };
}

declare module "child_process" {
  const ChildProcess: { prototype: { spawn: (...args: unknown[]) => unknown } };
}

declare module "fs" {
  function fstatSync(fd: number): { ino: number };
  function writeFileSync(fd: number, text: string): void;
  function closeSync(fd: number): void;
}

declare module "path" {
  function basename(path: string): string;
}
