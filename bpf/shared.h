/*
 * The types that the BPF programs and the daemon share.
 *
 * A record about a thread is a struct thread_status followed by typed segments. All times are on
 * CLOCK_MONOTONIC, and all PIDs are those of the daemon's namespace.
 */
#pragma once

#include "bpf/filter_shared.h"
#include "bpf/python_shared.h"

#include <linux/types.h>

enum record_type {
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_RELEASE,	    /* the task is gone; of its status only identity and accounts are set */
	RECORD_SWEPT,	    /* pass one of a sweep met a thread that has moved */
	RECORD_OBSERVATION, /* the stack of a thread off the CPU */
	RECORD_SAMPLE,	    /* the stack of a running thread */
	RECORD_CGROUP,	    /* a struct cgroup_record */
	RECORD_EXCLUDED,    /* a rule now leaves it out; set as for a release, or just its PID */
};

struct record_header {
	__u64 time_ns;
	__u32 type;
	__u32 flags;
};

enum record_flag {
	RECORD_LAST_THREAD = 1 << 0, /* an exit that ends the process */
	RECORD_KERNEL_ONLY = 1 << 1, /* no user stack exists: a kernel thread, exec or exit */
	RECORD_UNAVAILABLE = 1 << 2, /* the user stack could not be copied without waiting */
	RECORD_RACED = 1 << 3,	     /* the thread ran while its stack was being copied */
	RECORD_OWNER_KNOWN = 1 << 4, /* owner_uid and owner_gid are set */
	RECORD_IN_EXEC = 1 << 5,     /* its name may already be that of the next program */
	RECORD_UNINTERRUPTIBLE = 1 << 6,
	RECORD_STOPPED = 1 << 7,   /* by a signal, a debugger or the freezer */
	RECORD_THROTTLED = 1 << 8, /* its cgroup has used up its CPU quota */
	RECORD_PYTHON = 1 << 9,	   /* its Python frames were looked for */
	RECORD_NEW_CODE = 1 << 10, /* its process has mapped code since its last stack */
};

enum sched_state {
	SCHED_STATE_RUNNING,
	SCHED_STATE_RUNNABLE,
	SCHED_STATE_BLOCKED,
};

#define OWNER_NOBODY ((__u32)-1)
#define COMM_BYTES 16

struct process_key {
	__u64 start_ns;
	__u32 pid;
	__u32 exec_id;
};

struct thread_status {
	struct record_header header;
	struct process_key process;
	__u64 thread_start_ns;
	__u64 running_ns; /* the kernel's accounts, since the thread began */
	__u64 runnable_ns;
	__u64 still_until_ns; /* the last sweep before this record */
	__u64 cgroup_id;
	__u64 off_cpu_ns; /* in a sweep: a lower bound on the time since it last ran */
	__u64 exit_futex; /* the address that the kernel clears and wakes when it exits */
	__u64 pid_ns;	  /* tells its own PID namespace from others */
	__u32 inner_tid;  /* its TID there */
	__u32 tid;
	__u32 parent_pid;
	__u32 switches;	 /* context switches of both kinds */
	__u32 sleeps;	 /* voluntary ones */
	__u32 sweeps;	 /* that have visited the thread */
	__u32 lost;	 /* its samples that found no room */
	__u32 owner_uid; /* who could ptrace it without privilege, or OWNER_NOBODY */
	__u32 owner_gid;
	__u32 uid; /* its rights to files */
	__u32 gid;
	__u32 mount_ns;
	__u32 state;
	union {
		__u32 io_calls;	  /* its reads and writes, if the kernel counts them */
		__u32 forker_tid; /* in a fork */
	};
	char comm[COMM_BYTES];
	char process_comm[COMM_BYTES];
};

enum segment_type {
	SEGMENT_WEIGHT,	      /* value: the time that the sample stands for */
	SEGMENT_KERNEL_STACK, /* data: addresses, leaf first */
	SEGMENT_USER_CONTEXT, /* data: a struct user_context */
	SEGMENT_USER_STACK,   /* data: return addresses by frame pointer, leaf first */
	SEGMENT_MEMORY,	      /* data: the bytes at the address in value, within one page */
	SEGMENT_TITLE,	      /* data: the argument area; value: the length of the arguments */
	SEGMENT_WAIT,	      /* data: a struct wait_context */
	SEGMENT_DESCRIPTOR,   /* data: the used part of a struct descriptor; value: its number */
	SEGMENT_GO,	      /* data: a struct go_context */
	SEGMENT_HELD,	      /* value: the owner_addr of a contended lock that the thread holds */
	SEGMENT_THREAD_NAME, /* data: the characters of its name in Python; value: the bytes of each
			      */
	SEGMENT_PYTHON_CODE, /* data: a struct python_code; value: its ID */
	SEGMENT_PYTHON_FRAME, /* leaf first; data: its bytecode offset; value: the code's ID */
	SEGMENT_PYTHON_ENTRY, /* value: an address in the C frame that runs the frames before it */
	SEGMENT_PYTHON_END,   /* value: an enum python_end */
};

struct segment {
	__u32 type;
	__u32 size; /* of data; the next segment starts at a multiple of 8 */
	__u64 value;
	__u8 data[];
};

#define SAVED_REGS_WORDS 21
#define LEAF_CODE_BYTES 32

struct user_context {
	__u64 regs[SAVED_REGS_WORDS]; /* the kernel's struct pt_regs */
	__u64 code_start;	      /* the main program's text */
	__u64 code_end;
	__u64 initial_sp;		 /* at the process's first instruction */
	__u8 leaf_code[LEAF_CODE_BYTES]; /* at the program counter of a sample; else zeros */
	__u64 program_id;
};

/* The two stacks of a thread of Go's. */
struct go_context {
	__u64 stack_low; /* the goroutine's; these four are 0 if the thread has none */
	__u64 stack_high;
	__u64 saved_sp; /* where it last left that stack */
	__u64 saved_pc;
	__u64 system_sp; /* where the system stack was last left */
	__u64 system_high;
	__u32 is_current; /* the runtime takes the thread to be in the goroutine */
	__u32 has_libc;
};

#define NAME_LIST_BYTES 1024
#define NAME_MAX_BYTES 256

/* The names of a path, innermost first, each with its NUL. */
struct name_list {
	__u32 size;
	__u32 complete; /* it reaches the root */
	char names[NAME_LIST_BYTES + NAME_MAX_BYTES];
};

struct cgroup_record {
	struct record_header header;
	__u64 id;
	struct name_list path;
};

/* With what the subject of each is. */
enum wait_call {
	WAIT_CALL_NONE,
	WAIT_CALL_FUTEX, /* an address, like the next */
	WAIT_CALL_PI_FUTEX,
	WAIT_CALL_DESCRIPTOR, /* a descriptor, like the next two */
	WAIT_CALL_FILE_LOCK,
	WAIT_CALL_EPOLL,
	WAIT_CALL_POLL, /* a count of descriptors, like the next */
	WAIT_CALL_SELECT,
	WAIT_CALL_CHILD, /* a PID in the thread's own namespace, if above zero */
	WAIT_CALL_VFORK,
	WAIT_CALL_CLONE3, /* not known to be a vfork */
	WAIT_CALL_GIL,	  /* an address within it */
};

/* The value of the futex of one of glibc's mutexes that has waiters. */
#define MUTEX_CONTENDED 2

struct wait_context {
	__u64 subject;
	__u64 owner_addr; /* where the owner is, if this futex belongs to a lock of glibc's */
	__u32 owner;	  /* the TID there, in the thread's own namespace */
	__u32 call;
	__u32 expected;	      /* the futex's value */
	__u32 words_after[2]; /* set only where it may belong to a semaphore */
	__u8 timed;
	__u8 shared;	     /* between processes */
	__u8 absolute;	     /* FUTEX_WAIT_BITSET */
	__u8 gil_tid_offset; /* for a GIL: where a PyThreadState has its TID */
};

struct descriptor {
	__u64 inode;
	__u32 mode;
	__u32 peer_pid; /* this and all but the path are a socket's */
	__u16 family;
	__u16 type;
	__u16 local_port;
	__u16 peer_port;
	__u8 local_addr[16];
	__u8 peer_addr[16];
	__u64 state;
	struct name_list path; /* for a Unix socket its address, not complete if abstract */
};

#define KERNEL_STACK_MAX_FRAMES 127
#define PAGE_BYTES 4096
#define SNAPSHOT_MAX_BYTES (256 << 10)
#define RECORD_MAX_BYTES (SNAPSHOT_MAX_BYTES + 4 * PAGE_BYTES)
#define KNOWN_CGROUPS_MAX 16384

/* Where a record is put together. A segment may start anywhere below RECORD_MAX_BYTES. */
struct scratch {
	__u64 size;
	struct python_walk python;
	__u8 bytes[RECORD_MAX_BYTES + 2 * PAGE_BYTES];
};

/* The sampling rate of a process under a lease. */
struct leased_rate {
	__u32 period_ns;
	__u32 inherited_period_ns; /* for the children that it forks; 0: none */
};

/* Where a thread that stays put is parked: see berth.h. */
struct berth {
	__u64 start_ns; /* tells its thread from others */
	__u64 swept_ns; /* 0: free */
	__u32 switches;
	__u32 sweeps;
};

/* The threads that pass one of a sweep reports. */
enum sweep_reach {
	SWEEP_MOVED,
	SWEEP_CALM, /* those that have moved, but for profd's and those that never stop */
	SWEEP_ALL,
};

/* What the daemon changes while the programs run. */
struct settings {
	__u64 sweep_began_ns;
	__u32 own_pid;
	__u32 is_dozing;	  /* it reads the rings only once a second */
	__u32 base_period_ns;	  /* 0: only leased processes are sampled */
	__u32 timer_period_ns;	  /* nominal: that of the fastest rate asked for */
	__u32 jittered_period_ns; /* the timer's real one, which the kernel misreports */
	__u32 leases;
	__u32 record_titles;
	__u32 filter_generation; /* 0: there are no rules */
	__u32 epoch;		 /* raised after a process joins a map, or a cgroup leaves one */
	__u32 sweep_reach;
	__u32 copies_paused; /* the daemon has no room for more snapshots of sleeping threads */
};

enum bpf_loss {
	BPF_LOSS_SAMPLES,
	BPF_LOSS_EVENTS,
	BPF_LOSS_CUT_SNAPSHOTS,
	BPF_LOSS_THREADS,
	N_BPF_LOSSES,
};

/* The programs that run on other tasks' time. The sweeps run on the daemon's own. */
enum bpf_cost {
	BPF_COST_SAMPLER,
	BPF_COST_LIFECYCLE,
	N_BPF_COSTS,
};

/* A question to the kernel's own symbol table, and its answer. */
struct kernel_name_request {
	__u64 addr;
	char text[240]; /* "name+0xoffset/0xsize [module]" */
};

/* Pass one writes one for each thread whose stack is wanted. */
struct sweep_target {
	__u32 pid;
	__u32 uid;
	__u32 is_lively; /* it is reason to sweep more often */
};
