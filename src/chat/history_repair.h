#pragma once

#include <functional>
#include <string>

#include "chat/history_edits.h"

namespace octavo::chat {

// The edits that one history needs so that a chat template neither raises an error nor drops a message. They
// are found by rendering an outline of the history, in which each text is a short marker. So no list of
// templates is needed, and a history that the template takes stays as it is.
class HistoryRepair {
 public:
  using Render = std::function<std::string(std::vector<Message>)>;  // It throws if the template does.

  HistoryRepair(std::span<const Message> messages, const Render& render);

  void apply(std::vector<Message>& messages) const;

  std::span<const HistoryEdit> edits() const { return edits_; }

 private:
  std::vector<HistoryEdit> edits_;
};

}  // namespace octavo::chat
