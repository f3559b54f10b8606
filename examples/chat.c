/* A chat in C. It takes a model, reads a message from each line, and prints each greedy answer.
 *
 *   cc examples/chat.c -Iinclude -Lbuild -loctavo -Wl,-rpath,build -o chat */

#include <octavo/c.h>
#include <stdio.h>
#include <stdlib.h>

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

/* Reads a line of any length, without its end, into a buffer that grows. Returns 0 at the end of the input.
 */
static int read_line(char** line) {
  size_t size = 0;
  for (int letter = 0; letter != '\n' && letter != EOF; ++size) {
    if (size % 256 == 0) *line = realloc(*line, size + 256);
    if (*line == NULL) exit(1);
    letter = getchar();
    (*line)[size] = letter == '\n' || letter == '\r' || letter == EOF ? '\0' : (char)letter;
  }
  return size > 1 || !feof(stdin);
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
  while (read_line(&line)) {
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
