/** What the panels read of docs/json.md. Abridged, times of 0 are omitted. */
declare namespace Doc {
  type TimeKey = "running_ns" | "runnable_ns" | "blocked_ns" | "spinning_ns" | "waiting_ns";
  type Times = { [key in TimeKey | "samples"]?: number };
  type Section = "modules" | "functions" | "details" | "locks" | "paths" | "graph";

  interface Span {
    since: string;
    until: string;
  }
  interface Window {
    since: string | null;
    until: string | null;
    duration_ns: number;
    covered_ns: number;
    gaps: Span[];
  }
  interface Quality {
    samples: number;
    lost: number;
    truncated: number;
    unnamed: number;
    truncated_by: Record<string, number>;
    cpu_hz: number;
    sweep_hz: number;
    counts_only: boolean;
    kernel_hidden: boolean;
  }
  interface Identity {
    pid: number;
    comm: string;
    exe: string;
    cmdline: string;
    cgroup?: string;
    exited: boolean;
    earlier_images?: string[];
  }
  interface Totals extends Times {
    n_processes: number;
    n_threads: number;
    unit?: string;
    container?: string;
    cpu_percent?: number;
    process?: Identity;
  }
  interface Pruning {
    focus?: string[];
    skip?: string[];
    percent?: number;
  }
  interface Fleet {
    hosts: { name: string; covered_ns: number; partial: boolean }[];
    silent: { name: string }[];
    n_damaged: number;
    stackless_ns: number;
  }
  interface Source {
    fleet?: Fleet;
    window: Window;
    quality: Quality;
    totals: Totals;
    exported_with?: string;
    exported_pruned?: boolean;
  }

  interface Finding {
    kind: string;
    severity: string;
    text: string;
    start?: string | null;
    next_command: string;
    evidence: { text: string; frames?: string[] }[];
  }
  interface UnnamedModule {
    name: string;
    path?: string;
    build_id?: string;
    problem?: string;
    percent_of_running: number;
    percent_of_blocked: number;
  }

  interface Line {
    peaks: (number | null)[];
    peak_percent: number;
    spike?: Span & { bucket: number };
  }
  interface Timeline extends Span {
    bucket_ns: number;
    running?: Line;
    stalls_ms?: number[];
    threads: {
      rank: number;
      tid: number;
      name: string;
      n_threads: number;
      stalls_ms?: number[];
      states: (Line & { state: string })[];
    }[];
  }

  interface Wait {
    syscall?: string;
    wait_site?: string;
  }
  interface Named extends Wait {
    name: string;
    module?: string;
    index?: number;
    file?: string;
    inlined?: boolean;
  }
  interface Share extends Times {
    percent: number;
    cumulative_percent?: number;
  }
  interface Shares {
    percent: number;
    running_percent?: number;
    blocked_percent?: number;
  }
  interface Lock {
    kind: string;
    label: string;
    holder_tid: number | null;
    holder_name?: string;
    holder_gone?: boolean;
    holder_varies?: boolean;
    contended?: boolean;
  }
  interface Now {
    state: string;
    waited_ns: number;
    lock: Lock | null;
    caller: string;
    at_least?: boolean;
    uninterruptible?: boolean;
    stopped?: boolean;
    throttled?: boolean;
  }
  interface Place extends Named {
    percent: number;
    caller?: string;
    in_kernel?: boolean;
    lock?: Lock;
  }
  interface Instruction extends Share {
    offset: number;
    address?: string;
    text?: string;
  }
  interface SourceLine extends Share {
    file?: string;
    line: number;
    instructions?: Instruction[];
  }
  interface Holder {
    tid: number;
    name: string;
    state: string;
    several_threads?: boolean;
    several_states?: boolean;
    frames: string[];
    percent: number;
  }
  interface Path extends Shares, Times, Wait {
    indexes: number[];
    inlined?: number[];
  }
  interface Edge {
    index?: number;
    n_functions?: number;
    percent: number;
  }
  interface GraphEntry extends Shares {
    index: number;
    self_percent: number;
    callers: Edge[];
    callees: Edge[];
  }

  interface StallGroup {
    tid: number;
    name: string;
    n_threads: number;
    state: string;
    count: number;
    total_ns: number;
    runnable_ns: number;
    median_ns: number;
    worst_ns: number;
    uncertainty_ns: number;
    period_ns?: number;
    first_start: string;
    last_start: string;
    worst_start: string;
    began?: boolean;
    ongoing: boolean;
    stopped?: boolean;
    throttled?: boolean;
    where: string[];
    lock?: Lock;
    holder_frames?: string[];
    child?: { pid: number; command: string | null };
  }
  interface Stalls {
    dropped: number;
    shortest_visible_ns: number | null;
    shortest_visible_best_ns?: number;
    n_threads_watched: number;
    groups: StallGroup[];
  }

  interface Figures extends Times {
    n_threads: number;
    percent_of_report: number;
    cpu_percent?: number;
  }
  interface Thread extends Figures {
    tid: number;
    name: string;
    start_routine: string;
    rank: number;
    percent: number;
    stuck_now?: Now;
    running_in?: Place[];
    blocked_in?: Place[];
    modules?: (Share & { name: string })[];
    functions?: (Share & Named)[];
    details?: (Share & Named & { lines: SourceLine[] })[];
    locks?: (Share & Lock & { paths: (Share & { frames: string[] })[]; holders?: Holder[] })[];
    paths?: Path[];
    graph?: GraphEntry[];
    index?: (Named & { index: number })[];
    omitted_rows?: { [section in Section]?: number };
  }
  interface Report extends Source {
    findings?: Finding[];
    findings_omitted?: number;
    timeline?: Timeline;
    stalls?: Stalls;
    states?: string[];
    pruning?: Pruning;
    exclusions?: { n_rules: number; n_processes?: number };
    busy_children?: { pid: number; n_processes: number; at_least: boolean; running_ns: number };
    cutoffs: {
      [section in Section]?: { percent: number; cumulative_percent: number; minimum_rows: number };
    };
    omitted?: Figures;
    unnamed_modules?: UnnamedModule[];
    processes: (Identity & { threads: Thread[] })[];
  }

  interface Change {
    base_percent: number;
    percent: number;
    change: number;
  }
  interface ChangedRow extends Change, Named {
    noise?: number;
    verdict: string;
    frames?: string[];
  }
  type ChangeTable = "functions" | "inclusive" | "paths";
  type ChangedState = Change & { [table in ChangeTable]?: ChangedRow[] } & {
    state: string;
    omitted_changes?: { [table in ChangeTable]?: number };
  };
  interface Side extends Source {
    measured_ns: number;
  }
  interface Diff {
    measure: "rate" | "share";
    base: Side;
    current: Side;
    states: ChangedState[];
    pruning?: Pruning;
  }
}
