profctl(1)

# NAME

profctl - ask profd where the time went

# SYNOPSIS

*profctl* [_WHEN_] [*--format* text|json] [*--fail-on* _KINDS_]

*profctl* _COMMAND_ [_WHO_] [_WHEN_] [_OPTION_...]

*profctl* _COMMAND_ [_OPTION_...] *--* _PROGRAM_ [_ARGUMENT_...]

# DESCRIPTION

*profd*(8) samples every thread all the time, so *profctl* answers at once about
the past, and never stops its target. Root and the group *profd* see every
process; other users see their own. Where no daemon runs, root is given a
private one, which samples afresh.

With no command, it prints on one screen the findings of the last 15 minutes,
each with the command to run next, and the busiest services: containers, units,
and other processes by name. *profctl --help* lists the commands.

*profctl* _COMMAND_ *--help* says which options a command takes, and their
values. *profctl --version* prints the version.

# COMMANDS

*report*
	Where the time went, per thread, after the findings.

*stacks*
	What every thread is doing at this instant, or did at another: locks, holders
	and deadlocks.

*ps*
	Which processes were busy in a period, living or not.

*top*
	What is busy or stuck now, on the whole screen. *?* lists its keys.

*diff*
	What changed against an earlier period, another process or a file.

*calls*
	Exact call counts and latencies. It puts probes into the target.

*export*
	The profile as a flame graph, for another tool, or as a file to keep.

*status*
	The daemon's cost, losses and history, also as *--format prometheus*.

*doctor*
	What on this host spoils profiles, each with its remedy. It exits with 1 if
	anything is broken.

*push*
	Sends this host's history to ClickHouse, for reports on a fleet. The unit
	*profd-push* runs it, and is off until it is given a URL and enabled.

*serve*
	Answer _/debug/pprof/profile?seconds=N_ and _/metrics_ over HTTP. The options
	for who and when are query parameters. Whoever is let in sees all that the
	server's user may see. The unit _profd-serve.service_ runs it, once enabled.

# OPTIONS

## Who

All that are given must hold.

*--pid* _N_ [*--children*], *--tid* _N_, *--all*
	A process and perhaps its descendants, a thread, or everything.

*--comm* _GLOB_, *--cmdline* _GLOB_, *--thread* _GLOB_
	Processes by name or by command line; threads by name.

*--unit* _NAME_, *--cgroup* _PATH_, *--container* _ID_
	The processes in a systemd unit, a cgroup or a container.

*--state* _LIST_
	Only time that was running, runnable, blocked, spinning or waiting.

*--focus* _GLOB_, *--skip* _GLOB_
	Keep only what lies under a function; remove a function's frames.

## When

The default is the last 60 seconds. A length _TIME_ is written as 90s or 5m, and
a point _T_ as 03:12, 'yesterday 23:00', -2h or in RFC 3339.

*--last* _TIME_, *--since* _T_, *--until* _T_, *--around* _T_
	A period of the past.

*--duration* _TIME_, *--freq* _HZ_
	Sample from now on, perhaps at another rate.

*--at* _T_
	For *stacks*: a moment of the past, such as 03:12:07.25. Beyond the last 15
	minutes, and in a file, it is known only for threads that were in a stall.

*--wait-for-stall* _TIME_
	For *stacks*: wait for a stall at least this long, and show a moment inside
	it. The status is 3 if *--duration*, Ctrl-C or the target's exit comes first.

*--no-runtime-flags*
	Run _PROGRAM_ without the flags that make Node and the JVM name their code.

## Files and output

*--input* _FILE_
	Read a saved profile, or another tool's, instead of asking the daemon.

*--weight* us|samples, *--no-thread-frame*
	The unit of folded stacks, and that they start with no thread's name.

*--format* _FORMAT_, *-o*, *--output* _FILE_, *--no-pager*
	What to write, and where. A failed run leaves _FILE_ as it was.

*--sort* _KEY_, *--top* _N_|all
	The order and the number of rows.

*--fail-on* _KINDS_
	Exit with 4 on such a finding, or on any.

*--socket* _PATH_
	The daemon's socket.

## Fleet

These are for *report*, *ps*, *diff* and *export*.

*--fleet* _URL_
	Ask the ClickHouse that *push* fills, by default about the last 5 minutes.
	Hosts are added up, and rates are per host. *ps* ranks the hosts.

*--host* _GLOB_, *--label* _NAME_=_GLOB_
	Only these hosts. Without another base, *diff* compares those of *--host*
	with all others.

*--credentials* _FILE_, *--ca-file* _FILE_
	As for *push*.

## For report

*--section* _LIST_, *--brief*
	Which tables to show; only the first screen.

*--group-by* _KEY_, *--threads* _N_|all
	What counts as one thread, and how many get their own tables.

*--percent-of* thread|process, *--cutoff* _P_[,_C_[,_M_]]
	The whole that percentages are of, and the smallest rows to list.

## For diff

*--base-last* _TIME_, *--base-since* _T_, *--base-until* _T_, *--base-around* _T_
	The period to compare with. By default it is the one just before.

*--base-pid* _N_, *--base-input* _FILE_
	Compare with another process, or a file.

## For calls

*--function* _GLOB_..., *--per-thread*, *--reverse*
	What to trace; a row for each thread; the opposite order.

*--instr-map* _FILE_, *--keep-going*, *--deduce-sibling-calls*, *--recursive-calls-only*
	How to read an XRay log that is given to *--input*.

## For push

*--to* _URL_
	ClickHouse's HTTP port. With ?database=_NAME_, another database than profd.

*--credentials* _FILE_, *--ca-file* _FILE_
	One line, _USER_:_PASSWORD_; the authorities to trust instead of the system's.

*--host* _NAME_, *--label* _NAME_=_VALUE_
	This host's name in the fleet, and labels to store with each window.

*--every* _TIME_, *--once*
	How often to send, by default each minute; send what there is, and exit.

*--create-schema*, *--print-schema*, *--cluster* _NAME_
	Make the tables on that server, or print their SQL; for a sharded cluster.

## For serve

*--listen* _ADDRESS_
	IP:PORT, [IPv6]:PORT, or a port on loopback. The default is 127.0.0.1:6161.

*--token-file* _FILE_
	The bearer token that every request must bring. Any address but loopback
	requires one.

# ENVIRONMENT

*PROFD_SOCKET*
	The socket, without *--socket*. The default is _/run/profd/profd.sock_.

*PROFD_FLEET_CREDENTIALS*, *PROFD_FLEET_CA_FILE*
	The files, without *--credentials* and *--ca-file*.

*PAGER*, *NO_COLOR*
	The pager on a terminal, by default *less -FRX*; no colours.

# EXIT STATUS

0 done, 1 failed or refused, 2 wrong usage, 3 nothing matched, 4 a finding that
*--fail-on* names.

# EXAMPLES

```
profctl report --pid 4711
profctl stacks --unit postgresql --state waiting
profctl ps --around 03:12
profctl export --unit nginx --last 5m -o slow.html
profctl report -- make -j4
```

# SEE ALSO

*profd*(8), *profd.conf*(5)
