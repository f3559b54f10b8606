/* Octavo's C API. The C++ headers beside this one say more about each call.
 *
 * - A call that can fail returns NULL, or an error that the caller frees. Its results are then unchanged.
 * - Texts are UTF-8, and end with a NUL. Whatever a call is given, it copies.
 * - Each handle has a function that frees it, and that takes NULL too. Handles may be freed in any order: the
 *   model stays loaded until the last one that was made from it is gone.
 * - Any number of threads may use an engine, a tokenizer or a cancel at once. The other handles serve one
 *   thread at a time.
 * - A struct of options starts with its size, so that later versions can add fields. Set that, and make the
 *   rest zero: `octavo_request request = {sizeof request};`. NULL stands for such a struct.
 * - Structs of results belong to the library, and may grow too. Use them only through its pointers.
 * - Callbacks run on the thread that made the call, and must not use the handle that it was made on. Only
 *   `on_warning` may come from any thread, at any time while the model is loaded. */
#ifndef OCTAVO_C_H
#define OCTAVO_C_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct octavo_error octavo_error;
typedef struct octavo_cancel octavo_cancel;
typedef struct octavo_engine octavo_engine;
typedef struct octavo_tokenizer octavo_tokenizer;
typedef struct octavo_chat octavo_chat;
typedef struct octavo_sequence octavo_sequence;
typedef struct octavo_generator octavo_generator;

const char* octavo_version(void);

/* Frees a text or an array that a call has returned through a pointer that is not const. */
void octavo_free(void* memory);

/* ---- Errors ---- */

typedef enum octavo_code {
  OCTAVO_OK = 0,
  OCTAVO_INVALID_ARGUMENT = 1,
  OCTAVO_INVALID_INPUT = 2,
  OCTAVO_CONTEXT_EXCEEDED = 3,
  OCTAVO_BAD_FILE = 4,
  OCTAVO_IO = 5,
  OCTAVO_NETWORK = 6,
  OCTAVO_OUT_OF_MEMORY = 7,
  OCTAVO_INTERNAL = 8,
  OCTAVO_CANCELLED = 9
} octavo_code;

octavo_code octavo_error_code(const octavo_error* error);    /* OCTAVO_OK for NULL. */
const char* octavo_error_message(const octavo_error* error); /* It names the cause and the remedy. */
void octavo_error_free(octavo_error* error);

/* ---- Cancelling ---- */

/* A request ends every call that was given this, or later is. A cancelled answer is no error. */
octavo_error* octavo_cancel_new(octavo_cancel** cancel);
void octavo_cancel_request(octavo_cancel* cancel);
void octavo_cancel_free(octavo_cancel* cancel);

/* ---- Options ---- */

/* A list of settings ends with one whose key is NULL. */
typedef struct octavo_setting {
  const char* key;
  const char* value;
} octavo_setting;

/* The stage is "download" or "pack" in bytes, "calibrate" or "compile" in parts, or "prefill" in tokens. */
typedef void (*octavo_on_progress)(void* user, const char* stage, uint64_t done, uint64_t total);

typedef struct octavo_load_options {
  size_t size;
  const octavo_setting* settings; /* The keys of docs/options.md, such as {"weights", "q4"}. */
  const octavo_setting* adapters; /* The names and paths of LoRA adapters. */
  const octavo_cancel* cancel;
  void* user; /* The callbacks get it. */
  octavo_on_progress on_progress;
  void (*on_warning)(void* user, const char* message);
} octavo_load_options;

typedef struct octavo_tool_call {
  const char* id;
  const char* name;
  const char* arguments; /* A JSON object. */
} octavo_tool_call;

typedef enum octavo_event_kind {
  OCTAVO_EVENT_TEXT = 0,
  OCTAVO_EVENT_THINKING = 1,  /* Only in a chat. */
  OCTAVO_EVENT_TOOL_CALL = 2, /* Likewise. */
} octavo_event_kind;

/* It lasts until the callback returns. */
typedef struct octavo_event {
  octavo_event_kind kind;
  const char* text;
  size_t text_size;             /* In bytes. A model may write a NUL. */
  const octavo_tool_call* call; /* NULL for the other kinds. */
} octavo_event;

typedef struct octavo_request {
  size_t size;
  /* The keys of docs/c.md, such as {"temperature", "0"}. A list's key is repeated, as for several "stop". */
  const octavo_setting* settings;
  const octavo_cancel* cancel;
  void* user; /* The callbacks get it. */
  octavo_on_progress on_progress;
  void (*on_event)(void* user, const octavo_event* event);
} octavo_request;

/* ---- Answers ---- */

typedef enum octavo_finish {
  OCTAVO_FINISH_STOP = 0,
  OCTAVO_FINISH_LENGTH = 1,
  OCTAVO_FINISH_CANCELLED = 2
} octavo_finish;

typedef struct octavo_answer {
  const char* text; /* In a chat, without the thinking and the calls. */
  size_t text_size;
  const int32_t* tokens;
  const float* logprobs;
  size_t token_count;
  octavo_finish finish;
  int32_t prompt_tokens;
  int32_t cached_tokens;
  uint64_t seed;
  double prefill_ms;
  double decode_ms;

  /* A chat sets these. */
  const char* thinking;
  const octavo_tool_call* const* calls;
  size_t call_count;
  size_t unfinished_call_count;
  int32_t dropped_turns;

  float score;                      /* A beam search sets it. */
  const struct octavo_answer* next; /* The next answer of a beam search or a batch, or NULL. */
} octavo_answer;

void octavo_answer_free(octavo_answer* answer); /* It frees those that follow too. */

/* ---- Engines ---- */

/* `model` is a folder, a GGUF file or a hub name. */
octavo_error* octavo_engine_open(const char* model, const octavo_load_options* options,
                                 octavo_engine** engine);

/* Opens a GGUF file's bytes, and writes nothing of them to disk. They are not copied. `release` is called
 * with them once they are no longer read, also after an error. If it is NULL, they must last for as long as
 * the model is loaded. */
octavo_error* octavo_engine_open_memory(const void* gguf, size_t size, void (*release)(void* gguf),
                                        const octavo_load_options* options, octavo_engine** engine);
void octavo_engine_free(octavo_engine* engine);

octavo_error* octavo_engine_info(const octavo_engine* engine, char** json);
int32_t octavo_engine_context(const octavo_engine* engine);
octavo_error* octavo_engine_tokenizer(const octavo_engine* engine, octavo_tokenizer** tokenizer);

/* Its one setting is "tokens". */
octavo_error* octavo_engine_warm_up(octavo_engine* engine, const octavo_request* request);
octavo_error* octavo_engine_trim(octavo_engine* engine);

octavo_error* octavo_engine_generate(octavo_engine* engine, const int32_t* prompt, size_t count,
                                     const octavo_request* request, octavo_answer** answer);

/* These two take no `on_event`. The second also takes "beams", "length_penalty" and "early_stopping". */
octavo_error* octavo_engine_generate_batch(octavo_engine* engine, const int32_t* const* prompts,
                                           const size_t* counts, size_t prompt_count,
                                           const octavo_request* request, octavo_answer** answers);
octavo_error* octavo_engine_beam_search(octavo_engine* engine, const int32_t* prompt, size_t count,
                                        const octavo_request* request, octavo_answer** answers);

/* Gives [count, dimensions] floats. It takes "dimensions", "prompt_name" and "truncate". If `was_cut` is not
 * NULL, each text's byte in it says whether that text was cut. */
octavo_error* octavo_engine_embed(octavo_engine* engine, const char* const* texts, size_t count,
                                  const octavo_request* request, float** vectors, size_t* dimensions,
                                  uint8_t* was_cut);

/* Writes a score for each document. It takes "instruction" and "truncate". */
octavo_error* octavo_engine_rerank(octavo_engine* engine, const char* query, const char* const* documents,
                                   size_t count, const octavo_request* request, float* scores,
                                   uint8_t* was_cut);

/* ---- Tokenizers ---- */

typedef enum octavo_encoding {
  OCTAVO_ENCODE_PROMPT = 0, /* With what the model expects around a text, such as BOS. */
  OCTAVO_ENCODE_BARE = 1,   /* With nothing added. */
  OCTAVO_ENCODE_TEXT = 2    /* Likewise, and the names of special tokens stay text. */
} octavo_encoding;

octavo_error* octavo_tokenizer_open(const char* model, const octavo_load_options* options,
                                    octavo_tokenizer** tokenizer);
void octavo_tokenizer_free(octavo_tokenizer* tokenizer);

octavo_error* octavo_tokenizer_encode(const octavo_tokenizer* tokenizer, const char* text, int32_t encoding,
                                      int32_t** tokens, size_t* count);
/* `size` may be NULL. */
octavo_error* octavo_tokenizer_decode(const octavo_tokenizer* tokenizer, const int32_t* tokens, size_t count,
                                      int skip_special_tokens, char** text, size_t* size);

int32_t octavo_tokenizer_size(const octavo_tokenizer* tokenizer);
/* The name lasts as long as the tokenizer. */
octavo_error* octavo_tokenizer_token_name(const octavo_tokenizer* tokenizer, int32_t token,
                                          const char** name);
/* The role is "bos", "eos", "pad", "unk" or the like. The token is -1 if the model has none. */
octavo_error* octavo_tokenizer_special_token(const octavo_tokenizer* tokenizer, const char* role,
                                             int32_t* token);

/* ---- Chats ---- */

typedef struct octavo_chat_options {
  size_t size;
  int drop_oldest_turns;          /* At the end of the context. Otherwise a message is refused there. */
  const char* template_variables; /* A JSON object. */
  const char* tool_format;        /* As in ConversationOptions. */
} octavo_chat_options;

octavo_error* octavo_chat_new(octavo_engine* engine, const octavo_chat_options* options, octavo_chat** chat);
octavo_error* octavo_chat_fork(const octavo_chat* chat, octavo_chat** fork);
void octavo_chat_free(octavo_chat* chat);

/* These add to the chat, and compute nothing. A tool is a JSON object in OpenAI's form. */
octavo_error* octavo_chat_add_message(octavo_chat* chat, const char* role, const char* content);
octavo_error* octavo_chat_add_tool(octavo_chat* chat, const char* json);
octavo_error* octavo_chat_add_tool_result(octavo_chat* chat, const char* call_id, const char* content);
/* Takes a picture file's bytes, and gives the text that stands for the picture in a message. */
octavo_error* octavo_chat_add_picture(octavo_chat* chat, const void* file, size_t size, char** marker);

/* Adds the user's text, unless that is NULL, and the model's reply. It also takes "thinking", "tool_choice"
 * and "parallel_calls". */
octavo_error* octavo_chat_send(octavo_chat* chat, const char* text, const octavo_request* request,
                               octavo_answer** reply);

size_t octavo_chat_message_count(const octavo_chat* chat);
/* The texts last until the chat changes. */
octavo_error* octavo_chat_message(const octavo_chat* chat, size_t index, const char** role,
                                  const char** content);
int32_t octavo_chat_turns(const octavo_chat* chat);
octavo_error* octavo_chat_rewind(octavo_chat* chat, int32_t turns);

/* If `kv_path` is not NULL, the history's KV goes there, or comes from there. */
octavo_error* octavo_chat_save(octavo_chat* chat, const char* path, const char* kv_path);
octavo_error* octavo_chat_load(octavo_chat* chat, const char* path, const char* kv_path);

/* ---- Sequences ---- */

octavo_error* octavo_sequence_new(octavo_engine* engine, octavo_sequence** sequence);
octavo_error* octavo_sequence_fork(const octavo_sequence* sequence, octavo_sequence** fork);
void octavo_sequence_free(octavo_sequence* sequence);

/* The tokens and the logits last until the next call on the sequence. */
octavo_error* octavo_sequence_tokens(const octavo_sequence* sequence, const int32_t** tokens, size_t* count);
octavo_error* octavo_sequence_logits(octavo_sequence* sequence, const float** logits, size_t* count);
octavo_error* octavo_sequence_append(octavo_sequence* sequence, const int32_t* tokens, size_t count);
octavo_error* octavo_sequence_generate(octavo_sequence* sequence, const octavo_request* request,
                                       octavo_answer** answer);
octavo_error* octavo_sequence_rewind(octavo_sequence* sequence, int32_t size);
octavo_error* octavo_sequence_save(const octavo_sequence* sequence, const char* path);
octavo_error* octavo_sequence_load(octavo_sequence* sequence, const char* path);

/* ---- Generators ---- */

/* The request's callbacks run in the generator's later calls. */
octavo_error* octavo_generator_new(octavo_engine* engine, const int32_t* prompt, size_t count,
                                   const octavo_request* request, octavo_generator** generator);
void octavo_generator_free(octavo_generator* generator);

/* These give the text that is new, which lasts until the generator next writes. `size` may be NULL. */
octavo_error* octavo_generator_step(octavo_generator* generator, int32_t tokens, const char** text,
                                    size_t* size);
octavo_error* octavo_generator_force(octavo_generator* generator, int32_t token, const char** text,
                                     size_t* size);

/* The next token is sampled from what the caller leaves in them. They belong to the generator. */
octavo_error* octavo_generator_logits(octavo_generator* generator, float** logits, size_t* count);
int octavo_generator_is_done(const octavo_generator* generator);
octavo_error* octavo_generator_finish(octavo_generator* generator, octavo_answer** answer);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
