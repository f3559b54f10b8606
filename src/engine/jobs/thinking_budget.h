#pragma once

#include <optional>
#include <vector>

#include "base/fail.h"
#include "engine/jobs/vocabulary.h"

namespace octavo::engine {

// Ends a model's thinking once it has taken GenerateOptions::thinking_budget tokens, by dictating the tokens
// of the end marker.
class ThinkingBudget {
 public:
  ThinkingBudget(const GenerateOptions& options, const Vocabulary& vocabulary)
      : tokens_left_(options.thinking_budget.value_or(0)) {
    if (!options.thinking_budget) return;
    if (tokens_left_ < 0)
      fail(ErrorKind::invalid_argument, "thinking_budget is {}, but must be at least 0", tokens_left_);
    if (options.thinking_end.empty())
      fail(ErrorKind::invalid_argument, "thinking_budget needs thinking_end; give that marker");
    ending_ = vocabulary.encode("\n" + options.thinking_end);  // Models end their thinking on a new line.
  }

  // The token that must come next. Ask only while the model is thinking.
  std::optional<Token> due_token() const {
    if (tokens_left_ > 0 || written_ == ending_.size()) return std::nullopt;
    return ending_[written_];
  }

  // Counts a token that was written while the model was thinking.
  void count(Token token) {
    if (due_token() == token) ++written_;
    if (tokens_left_ > 0) --tokens_left_;
  }

 private:
  int tokens_left_;
  std::vector<Token> ending_;  // Empty if there is no budget.
  std::size_t written_ = 0;
};

}  // namespace octavo::engine
