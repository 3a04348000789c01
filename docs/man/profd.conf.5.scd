profd.conf(5)

# NAME

profd.conf - settings of the profd daemon

# DESCRIPTION

_/etc/profd.conf_ has lines of _key_ = _value_, and comments from *#*. The file
as installed shows every default. A bad line is reported with its number.

*systemctl reload profd* applies the file, or changes nothing if a line is bad.
*history*, *debug_dirs* and the settings for debuginfod need a restart.

Sizes take K, M or G. Times are written as 10s, 5m or 7d. Lists have spaces
between their items, and switches are *yes* or *no*.

# SAMPLING

*frequency*
	Samples per second on each CPU.

*sweep_frequency*
	The most looks per second at the threads that are not running.

*pin_sweep*
	A unit or a glob, then a rate from 1 to 199: its processes are looked at so many times a
	second whatever the budgets, for at most 10% of one CPU over all pins. Up to 16 lines add up.

*timeline_memory*
	Memory for the last 15 minutes of samples.

*cpu_budget*
	The share of all CPUs that profd may use on its own account, or *off*. Past
	it, profd lowers its rates for a while.

*memory_budget*
	Memory for the daemon, its workers and its BPF maps, or *off*. Past it, idle
	caches go, and then the oldest samples that are already on disk.

*budget_window*
	A burst may spend this long's CPU budget at once before a rate is lowered.

*record_command_lines*
	Whether command lines and titles, which can hold secrets, are recorded.

*wait_rule*
	A glob for a function, then what a wait under it means: *idle*, or a kind of
	lock and a name. It may be repeated.

# LEAVING PROCESSES OUT

Each of these is a list, and may be repeated. The kernel applies them before a
stack is read.

*exclude_units*, *exclude_cgroups*, *exclude_users*
	What is never profiled: units, where no suffix means .service; cgroups with
	those below them; and users by name or UID. Units and cgroups may have \* and ?.

*include_units*, *include_cgroups*, *include_users*
	If any is set, nothing else is profiled. An exclusion wins over them.

# HISTORY

*history*
	Whether it is kept on disk. Turning it off deletes nothing.

*history_age*, *history_size*
	How old and how large it may get. The oldest goes first.

*history_window*
	How often it is written, and so the most that a crash loses.

# NAMES

*debug_dirs*
	Where separate debug files are looked for.

*debuginfod_urls*
	Servers to fetch debug files from; none by default. They learn the build IDs
	of the programs that run here.

*debuginfod_cache_size*, *debuginfod_timeout*
	Disk space for fetched files, and the seconds that one download may take.

# TRACING

*tracing*
	Whether *profctl calls* may put probes into processes.

*max_traces*, *trace_max_functions*
	How many traces may run at once, and how many functions one may have.

*trace_max_cost*
	The percentage of a process's time that a trace may cost before it is ended.
	It does not apply to a command that *profctl calls* starts.

# ACCESS

*group*
	The group whose members see every process and may trace calls.

*client_timeout*
	Seconds for which a client may stall.

# SEE ALSO

*profd*(8), *profctl*(1)
