// What node_preload.js uses of Node, and of the DevTools protocol's Profiler and Debugger domains.

declare const __filename: string;
declare function require(name: string): any;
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
