/* Addresses to listen on. No name is ever resolved. */
#pragma once

#include <glib.h>
#include <netinet/in.h>
#include <stdbool.h>

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Reads the value of --listen. Every failure is a usage error. */
bool address_parse(const char *text, union address *address, GError **error);

bool address_is_loopback(const union address *address);

/* Whether a Host header, with or without a port, can only mean this machine. */
bool address_host_is_loopback(const char *host);

/* As in a URL. */
char *address_format(const union address *address);

/* A listening socket, or -1. For port 0, @address gets the one that was chosen. */
int address_listen(union address *address, GError **error);
