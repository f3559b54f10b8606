#pragma once

#include "server/api/endpoints.h"
#include "text/reply/parser.h"

namespace octavo::server::api {

// A generation request. Every protocol's requests are translated to this.
struct Task {
  std::vector<std::vector<Token>> prompts;
  GenerateOptions options;
  int samples = 1;  // The number of answers for each prompt.
  bool streams = false;
  bool has_logprobs = false;
  reply::Syntax syntax;
  bool one_call = false;  // Tool calls after the first are dropped.
};

// Reads the fields that have the same name in all protocols, such as the sampling parameters, `stream` and
// `cache_salt`.
Task read_task(Body& body, const Model& model);

// These read the fields whose names differ between protocols.
void read_max_tokens(const Field& field, Task& task);
void read_stops(const Field& field, Task& task);

struct ScoredToken {
  Token token;
  float logprob;
  std::vector<Alternative> alternatives;
  std::size_t offset;  // Where the token's text starts in the answer, in characters.
};

struct Choice {
  bool has_calls() const;

  std::vector<reply::Part> parts;   // Adjacent parts of one kind are joined, except tool calls.
  std::vector<ScoredToken> tokens;  // Filled only if logprobs were requested. It omits the end token.
  bool is_cut_off = false;
  std::string stop_string;
};

// Formats a task's result for one protocol. A complete response comes from whole(). A stream gets begin(),
// any number of update() calls, and end().
class Writer {
 public:
  virtual ~Writer() = default;

  virtual Json whole(std::span<const Choice> choices, const Usage& usage) = 0;

  virtual void begin(Call& call) = 0;
  virtual void update(Call& call, int choice, std::span<const reply::Part> parts,
                      std::span<const ScoredToken> tokens) = 0;
  virtual void end(Call& call, std::span<const Choice> choices) = 0;
};

// Throws if a prompt does not fit in the context.
Work make_work(Task task, std::shared_ptr<Writer> writer, const Model& model);

}  // namespace octavo::server::api
