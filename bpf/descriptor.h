/* What a file descriptor leads to. It is read here because it may be closed a moment later. */
#pragma once

#include "bpf/record.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define PATH_MAX_STEPS 48

static __always_inline struct file *task_file(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

struct path_walk {
	struct name_list *list;
	struct dentry *root;
	struct dentry *dentry;
	struct mount *mount;
};

static long path_step(__u32 index, struct path_walk *walk)
{
	struct dentry *dentry = walk->dentry, *parent = BPF_CORE_READ(dentry, d_parent);
	struct mount *mount = walk->mount, *outer = BPF_CORE_READ(mount, mnt_parent);
	bool at_mount = dentry == BPF_CORE_READ(mount, mnt.mnt_root);

	if (dentry == walk->root || (at_mount && outer == mount)) {
		walk->list->complete = true;
		return 1;
	}
	if (at_mount) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = outer;
		return 0;
	}
	walk->dentry = parent;
	return !names_append(walk->list, BPF_CORE_READ(dentry, d_name.name)) || parent == dentry;
}

static __always_inline void descriptor_read_path(struct descriptor *descriptor, struct file *file,
						 struct task_struct *task)
{
	struct path_walk walk = {
		.list = &descriptor->path,
		.root = BPF_CORE_READ(task, fs, root.dentry),
		.dentry = BPF_CORE_READ(file, f_path.dentry),
		.mount = (void *)BPF_CORE_READ(file, f_path.mnt) -
			 bpf_core_field_offset(struct mount, mnt),
	};

	bpf_loop(PATH_MAX_STEPS, path_step, &walk, 0);
}

static __always_inline void descriptor_read_unix(struct descriptor *descriptor, struct sock *sock)
{
	struct unix_sock *own = (struct unix_sock *)sock;
	struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(own, peer);
	struct unix_address *address = BPF_CORE_READ(own, addr) ?: BPF_CORE_READ(peer, addr);
	const char *path = (void *)address + bpf_core_field_offset(address->name) + sizeof(__u16);
	char first = 0;

	descriptor->peer_pid = pid_number(BPF_CORE_READ(sock, sk_peer_pid));
	if (!address)
		return;
	/* An abstract name starts with a NUL. */
	bpf_probe_read_kernel(&first, 1, path);
	descriptor->path.complete = first != 0;
	names_append(&descriptor->path, path + !first);
}

static __always_inline void descriptor_read_socket(struct descriptor *descriptor, struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);
	struct sock_common *common = (struct sock_common *)sock;

	descriptor->family = BPF_CORE_READ(common, skc_family);
	descriptor->type = BPF_CORE_READ(sock, sk_type);
	descriptor->state = BPF_CORE_READ(common, skc_state);
	if (descriptor->family == AF_UNIX) {
		descriptor_read_unix(descriptor, sock);
		return;
	}
	descriptor->local_port = BPF_CORE_READ(common, skc_num);
	descriptor->peer_port = __builtin_bswap16(BPF_CORE_READ(common, skc_dport));
	if (descriptor->family == AF_INET) {
		bpf_core_read(descriptor->local_addr, 4, &common->skc_rcv_saddr);
		bpf_core_read(descriptor->peer_addr, 4, &common->skc_daddr);
	} else if (descriptor->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(descriptor->local_addr, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(descriptor->peer_addr, 16, &common->skc_v6_daddr);
	}
}

static __noinline void record_add_descriptor(struct scratch *scratch, struct task_struct *task,
					     __u32 fd)
{
	struct segment *segment = segment_open(scratch);
	struct file *file = task_file(task, fd);

	if (!segment || !file)
		return;

	struct descriptor *descriptor = (struct descriptor *)segment->data;
	const __u32 fixed_bytes = __builtin_offsetof(struct descriptor, path.names);

	__builtin_memset(descriptor, 0, fixed_bytes);
	descriptor->mode = BPF_CORE_READ(file, f_inode, i_mode);
	descriptor->inode = BPF_CORE_READ(file, f_inode, i_ino);
	if ((descriptor->mode & S_IFMT) == S_IFSOCK)
		descriptor_read_socket(descriptor, file);
	else
		descriptor_read_path(descriptor, file, task);
	segment_close(scratch, segment, SEGMENT_DESCRIPTOR, fixed_bytes + descriptor->path.size,
		      fd);
}
