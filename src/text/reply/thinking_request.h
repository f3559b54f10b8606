#pragma once

#include <optional>

namespace octavo::reply {

// What a user asks of a model's thinking.
struct ThinkingRequest {
  // A template may ignore `enable_thinking`, so thinking that is turned off also gets no tokens.
  std::optional<int> effective_budget(bool template_thinks) const {
    return template_thinks && is_enabled == false ? 0 : budget;
  }

  std::optional<bool> is_enabled;  // If unset, the chat template decides.
  std::optional<int> budget;       // In tokens.
  bool is_hidden = false;
};

}  // namespace octavo::reply
