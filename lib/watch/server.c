#include "lib/watch/server.h"

#include <ctype.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/memory.h"

#define BLANKS " \t\r\n"
#define MOST_HEADER_BYTES 16384
#define TIMEOUT_SECONDS 30

struct ct_server {
    struct event_base *base;
    pthread_mutex_t lock;
    char *page;
};

bool ct_address_parse(const char *text, struct ct_address *address)
{
    text += strspn(text, BLANKS);
    const char *colon = strrchr(text, ':'), *digits = colon != NULL ? colon + 1 : text;
    size_t length = colon != NULL ? (size_t)(colon - text) : 0;
    if (length >= 2 && text[0] == '[' && text[length - 1] == ']') {
        text++;
        length -= 2;
    } else if (memchr(text, ':', length) != NULL) {
        return false;
    }
    char *end;
    unsigned long port = strtoul(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || end[strspn(end, BLANKS)] != '\0' || port > UINT16_MAX ||
        length >= sizeof address->host)
        return false;
    *address = (struct ct_address){.host = "127.0.0.1", .port = (uint16_t)port};
    if (length > 0)
        snprintf(address->host, sizeof address->host, "%.*s", (int)length, text);
    return true;
}

static void answer(struct evhttp_request *request, void *context)
{
    struct ct_server *server = context;
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    pthread_mutex_lock(&server->lock);
    if (server->page != NULL && evhttp_request_get_command(request) == EVHTTP_REQ_GET)
        evbuffer_add(body, server->page, strlen(server->page));
    pthread_mutex_unlock(&server->lock);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

/* With signals blocked here, a client that hangs up raises no SIGPIPE, and Ctrl-C goes to the thread that looks. */
static void *serve(void *context)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    event_base_dispatch(((struct ct_server *)context)->base);
    return NULL;
}

/* Out of descriptors, the listener would try again at once, and for ever. */
static void rest(struct evconnlistener *listener, void *context)
{
    (void)listener;
    (void)context;
    usleep(100000);
}

static struct evconnlistener *listen_at(struct event_base *base, struct ct_address *address, struct ct_error *error)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo *found, wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int code = getaddrinfo(address->host, port, &wanted, &found);
    if (code != 0) {
        ct_error_set(error, 0, "cannot listen on %s: %s", address->host, gai_strerror(code));
        return NULL;
    }
    struct evconnlistener *listener = NULL;
    for (const struct addrinfo *at = found; at != NULL && listener == NULL; at = at->ai_next)
        listener = evconnlistener_new_bind(base, NULL, NULL, LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_EXEC, -1, at->ai_addr,
                                           (int)at->ai_addrlen);
    if (listener == NULL)
        ct_error_set(error, errno, "cannot listen on port %s of %s", port, address->host);
    freeaddrinfo(found);

    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    if (listener != NULL && getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&bound, &size) == 0 &&
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV) == 0)
        address->port = (uint16_t)strtoul(port, NULL, 10);
    return listener;
}

bool ct_server_open(struct ct_address *address, struct ct_server **opened, struct ct_error *error)
{
    struct event_base *base = event_base_new();
    struct evhttp *http = base != NULL ? evhttp_new(base) : NULL;
    if (http == NULL)
        return ct_error_set(error, errno, "cannot start the server for --prometheus");
    struct evconnlistener *listener = listen_at(base, address, error);
    if (listener == NULL) {
        evhttp_free(http);
        event_base_free(base);
        return false;
    }

    struct ct_server *server = *opened = ct_memory_allocate(1, sizeof *server);
    *server = (struct ct_server){.base = base, .lock = PTHREAD_MUTEX_INITIALIZER};
    evconnlistener_set_error_cb(listener, rest);
    evhttp_bind_listener(http, listener);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_timeout(http, TIMEOUT_SECONDS);
    evhttp_set_cb(http, "/metrics", answer, server);
    evhttp_set_cb(http, "/", answer, server);
    pthread_t thread;
    int code = pthread_create(&thread, NULL, serve, server);
    if (code != 0)
        return ct_error_set(error, code, "cannot start the server for --prometheus");
    pthread_detach(thread);
    return true;
}

void ct_server_publish(struct ct_server *server, char *page)
{
    pthread_mutex_lock(&server->lock);
    free(server->page);
    server->page = page;
    pthread_mutex_unlock(&server->lock);
}
