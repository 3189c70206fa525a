/* Serves the newest page of metrics over HTTP. It has a thread of its own, so it answers while a look is under way. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

struct ct_address {
    char host[256];
    uint16_t port; /* 0 for any free one */
};

/* Takes "9464", ":9464", "node1:9464" or "[::1]:9464". Without a host it is 127.0.0.1. */
bool ct_address_parse(const char *text, struct ct_address *address);

struct ct_server;

/* Sets the port that it got. The server lasts as long as the process. */
bool ct_server_open(struct ct_address *address, struct ct_server **server, struct ct_error *error);

/* Takes over a text on the heap. */
void ct_server_publish(struct ct_server *server, char *page);
