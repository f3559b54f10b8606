#pragma once

#include "server/api/endpoints.h"
#include "text/reply/parser.h"

namespace octavo::server::api {

// The one request that every protocol's is translated to.
struct Task {
  std::vector<std::vector<Token>> prompts;
  GenerateOptions options;
  int samples = 1;  // for each prompt
  bool streams = false;
  bool has_logprobs = false;
  reply::Syntax syntax;
  bool one_call = false;  // later ones are dropped
};

// The fields that all protocols spell alike: sampling, `stream` and `cache_salt`.
Task read_task(Body& body, const Model& model);

// Those that they spell differently.
void read_max_tokens(const Field& field, Task& task);
void read_stops(const Field& field, Task& task);

struct ScoredToken {
  Token token;
  float logprob;
  std::vector<Alternative> alternatives;
  std::size_t offset;  // of its text in the answer, in characters
};

struct Choice {
  bool has_calls() const;

  std::vector<reply::Part> parts;   // neighbours of one kind are joined, but for calls
  std::vector<ScoredToken> tokens;  // if it has logprobs; without the end token
  bool is_cut_off = false;
  std::string stop_string;
};

// Puts a task's outcome in one protocol's words. A stream gets begin, any number of updates, and end.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual Json whole(std::span<const Choice> choices, const Usage& usage) = 0;

  virtual void begin(Call& call) = 0;
  virtual void update(Call& call, int choice, std::span<const reply::Part> parts,
                      std::span<const ScoredToken> tokens) = 0;
  virtual void end(Call& call, std::span<const Choice> choices) = 0;
};

// Throws if a prompt does not fit.
Work make_work(Task task, std::shared_ptr<Writer> writer, const Model& model);

}  // namespace octavo::server::api
