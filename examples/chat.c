/* A chat in C. It takes a model, reads a message from each line, and prints each greedy answer.
 *
 *   cc examples/chat.c -Iinclude -Lbuild -loctavo -Wl,-rpath,build -o chat */

#define _POSIX_C_SOURCE 200809L /* For getline. */

#include <octavo/c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(octavo_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", octavo_error_message(error));
  octavo_error_free(error);
  exit(1);
}

static void print_event(void* user, const octavo_event* event) {
  (void)user;
  FILE* stream = event->kind == OCTAVO_EVENT_TEXT ? stdout : stderr;
  fwrite(event->text, 1, event->text_size, stream);
  fflush(stream);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL\n", argv[0]);
    return 2;
  }
  octavo_engine* engine = NULL;
  check(octavo_engine_open(argv[1], NULL, &engine));

  const octavo_chat_options options = {.size = sizeof options, .drop_oldest_turns = 1};
  octavo_chat* chat = NULL;
  check(octavo_chat_new(engine, &options, &chat));

  const octavo_setting settings[] = {{"temperature", "0"}, {NULL, NULL}};
  const octavo_request request = {.size = sizeof request, .settings = settings, .on_event = print_event};
  char* line = NULL;
  size_t capacity = 0;
  while (getline(&line, &capacity, stdin) >= 0) {
    line[strcspn(line, "\r\n")] = '\0';
    if (line[0] == '\0') continue;
    octavo_answer* reply = NULL;
    check(octavo_chat_send(chat, line, &request, &reply));
    printf("\n");
    fflush(stdout);
    if (reply->dropped_turns > 0)
      fprintf(stderr, "(the oldest %d turns were dropped)\n", reply->dropped_turns);
    if (reply->finish == OCTAVO_FINISH_LENGTH) fprintf(stderr, "(the answer was cut off)\n");
    octavo_answer_free(reply);
  }
  free(line);
  octavo_chat_free(chat);
  octavo_engine_free(engine);
  return 0;
}
