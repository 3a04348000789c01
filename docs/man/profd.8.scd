profd(8)

# NAME

profd - always-on sampling profiler daemon

# SYNOPSIS

*profd* [_OPTION_...]

# DESCRIPTION

*profd* samples the stacks of every thread on the host, running or blocked, and
answers *profctl*(1) on a socket. It keeps the last 15 minutes in memory and
older history on disk. It stays in the foreground and logs to standard error.

It normally runs as _profd.service_, as the user *profd*, confined and with no
network. Debug files are downloaded for it by _profd-fetch@.service_, which
_profd-fetch.socket_ starts. If something is amiss, run *profctl doctor*.

Root and members of the group *profd* see every process. Other users see their
own.

# OPTIONS

*--socket* _PATH_
	Listen there instead of _/run/profd/profd.sock_.

*--state-dir* _DIR_
	Keep history there instead of _/var/lib/profd_.

*--config* _FILE_
	Read settings from there instead of _/etc/profd.conf_, which may be missing.

*--freq* _HZ_
	Samples per second on each CPU. Overrides the setting *frequency*, also
	after a reload.

*--on-demand*
	Sample only what clients attach to, as profctl's private daemon does. It
	stores no history, and on exit removes the state directory if that is empty.

*--check-config*
	Report the first bad line of the settings, if any, and exit. It needs no
	privilege.

*--help*, *--version*
	Print that and exit.

# SIGNALS

*SIGHUP*
	Read the settings again, as *systemctl reload profd* does. A file with a bad
	line changes nothing.

*SIGTERM*, *SIGINT*
	Stop, with status 0, after at most 3 s for queries in progress.

# FILES

_/etc/profd.conf_
	The settings; see *profd.conf*(5).

_/var/lib/profd/_
	History, and fetched debug files.

_/run/profd/profd.sock_
	The socket. Its Varlink interface is _share/profd/io.profd.varlink_ under the
	installation's prefix.

# SEE ALSO

*profctl*(1), *profd.conf*(5)
