#pragma once

#include <map>

#include "server/api/endpoints.h"
#include "text/reply/parser.h"

namespace octavo::server::api {

// How the client knows a tool. The model sees every tool as a function with one plain name.
struct ClientTool {
  std::string name;
  std::string group;       // Its namespace, if it has one.
  bool is_custom = false;  // It takes free text, which the model writes as the argument "input".
};

// Keyed by the name that the model sees.
struct ClientTools : std::map<std::string, ClientTool> {
  ClientTool operator()(const std::string& name) const {
    return contains(name) ? at(name) : ClientTool{name};
  }
};

// A generation request. Every protocol's requests are translated to this.
struct Task {
  std::vector<std::vector<Token>> prompts;
  GenerateOptions options;
  std::string model_name;  // For the response. It is the adapter's, if the request chose one.
  std::uint64_t seed = 0;  // The first prompt's. The others' derive from it.
  int samples = 1;         // The number of answers for each prompt.
  bool streams = false;
  bool has_logprobs = false;
  bool scores_prompts = false;
  bool hides_thinking = false;
  bool only_prefills = false;  // The prompt goes into the cache, and the answer is empty.
  bool streams_progress = false, streams_timings = false;
  bool shows_prompt = false;  // The response has the prompt as the model saw it.
  reply::Syntax syntax;
  bool one_call = false;  // Tool calls after the first are dropped.
  ClientTools client_tools;
};

// Reads the fields that have the same name in all protocols, such as the sampling parameters, `stream` and
// `cache_salt`.
Task read_task(Body& body, const Model& model);

// As read_task, with the length limit, the stop strings and the constraints of a completion without a chat.
Task read_text_task(Body& body, const Model& model);

// These read the fields whose names or places differ between protocols.
void read_sampling(const std::function<Field(const std::string&)>& field_named, Sampling& sampling);
std::uint64_t read_seed(const Field& seed);
void read_logprobs(Body& body, Task& task);
void read_max_tokens(const Field& field, Task& task, int least = 1);
void read_stops(const Field& field, Task& task);

struct ScoredToken {
  Token token;
  float logprob;
  std::vector<Alternative> alternatives;
  std::size_t offset;               // Where the token's text starts in the answer, in characters.
  bool is_first_of_prompt = false;  // Nothing predicts it, so it has no logprob.
};

struct Choice {
  // Whether the answer ends as one does that asks the client to run tools.
  bool awaits_results() const { return has_calls && !is_cut_off && !ends_inside_call; }
  bool last_part_is_whole() const;

  // A tool call is one part with all its arguments, and adjacent parts of another kind are joined. The
  // arguments of a custom tool's call are its free text.
  std::vector<reply::Part> parts;
  std::vector<ScoredToken> tokens;  // Only for a whole response with logprobs. It omits the end token.
  std::vector<ScoredToken> prompt;  // Only if the task scores prompts.
  std::vector<Token> token_ids;     // It includes the end token.
  bool has_calls = false;
  bool is_cut_off = false;
  bool fills_context = false;  // It was the context that cut it off, and not the request's limit.
  bool ends_inside_call = false;
  std::string stop_string;
};

// The text of all the parts of one kind.
std::string joined(std::span<const reply::Part> parts, reply::Part::Kind kind);

// Formats a task's result for one protocol. A complete response comes from whole(). A stream has the events
// of protocol(), and gets open_choice() and any number of update() calls for each choice, and
// end().
class Writer {
 public:
  virtual ~Writer() = default;

  virtual Json whole(std::span<const Choice> choices, const Usage& usage) = 0;

  virtual StreamProtocol protocol() const { return {}; }
  virtual Json empty_event() const { return protocol().keep_alive; }
  virtual void open_choice(Call& /*call*/, int /*index*/, const Choice& /*choice*/) {}
  virtual void update(Call& call, int choice, std::span<const reply::Part> parts,
                      std::span<const ScoredToken> tokens) = 0;
  virtual void end(Call& call, std::span<const Choice> choices) = 0;
};

// Call it once `body` has been read. Throws if a prompt does not fit in the context, or if a field that would
// change the answer has not been read.
Work make_work(Task task, std::shared_ptr<Writer> writer, Body& body, const Model& model);

}  // namespace octavo::server::api
