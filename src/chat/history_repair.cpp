#include "chat/history_repair.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>

#include "base/text_file.h"

namespace octavo::chat {
namespace {

// A history with its roles and ids, and markers in place of its texts.
class Outline {
 public:
  explicit Outline(std::span<const Message> history) {
    const std::vector<bool> orphans = find_orphaned_results(history);
    for (const Message& original : history) {
      const bool is_orphan = orphans[messages.size()];
      Message& message = messages.emplace_back(Message{.role = original.role,
                                                       .reasoning = original.reasoning.empty() ? "" : "Hm.",
                                                       .tool_call_id = base::printable(original.tool_call_id),
                                                       .name = base::printable(original.name)});
      if (!original.content.empty()) {
        message.content = original.role == "assistant"            ? "Yes."
                          : original.role == "tool" && !is_orphan ? new_marker(results_)
                                                                  : new_marker(required_);
      }
      for (const ToolCall& call : original.tool_calls) {
        message.tool_calls.push_back({base::printable(call.id), base::printable(call.name),
                                      has_broken_arguments(call)
                                          ? new_marker(required_)
                                          : fmt::format(R"({{"a": "{}"}})", new_marker(calls_))});
      }
    }
  }

  // How much of the history a rendering lacks. Some templates shorten a history on purpose, by leaving out
  // the assistant's text or the earlier calls and results. So those count only if none of a kind is shown.
  std::size_t count_losses(std::string_view rendering) const {
    std::set<std::string_view> shown;
    for (std::size_t at = rendering.find(kPrefix); at != rendering.npos; at = rendering.find(kPrefix, at + 1))
      shown.insert(rendering.substr(at, kPrefix.size() + kDigits));
    const auto is_lost = [&](const std::string& marker) { return !shown.contains(marker); };
    std::size_t losses = std::ranges::count_if(required_, is_lost);
    for (const auto* kind : {&calls_, &results_})
      losses += !kind->empty() && std::ranges::all_of(*kind, is_lost) ? 1 : 0;
    return losses;
  }

  std::vector<Message> messages;

 private:
  static constexpr std::string_view kPrefix = "QZQ";
  static constexpr std::size_t kDigits = 7;

  std::string new_marker(std::vector<std::string>& kind) {
    return kind.emplace_back(fmt::format("{}{:0{}}", kPrefix, markers_++, kDigits));
  }

  int markers_ = 0;
  std::vector<std::string> required_, calls_, results_;
};

}  // namespace

HistoryRepair::HistoryRepair(std::span<const Message> messages, const Render& render) {
  const Outline outline(messages);
  const auto losses_of = [&](std::vector<Message> edited) {
    try {
      return outline.count_losses(render(std::move(edited)));
    } catch (const std::exception&) {
      return std::numeric_limits<std::size_t>::max();
    }
  };

  // Edits are added until nothing is lost. If none helps, the template's own error reaches the client.
  std::vector<Message> edited = outline.messages;
  std::size_t fewest = losses_of(edited);
  std::vector<HistoryEdit> tried;
  for (const HistoryEdit& edit : history_edits()) {
    if (fewest == 0) break;
    if (!edit.apply(edited)) continue;
    tried.push_back(edit);
    if (const std::size_t losses = losses_of(edited); losses < fewest) {
      fewest = losses;
      edits_ = tried;
    }
  }

  // The last edit is needed, but those before it may not be.
  for (std::ptrdiff_t spared = std::ssize(edits_) - 2; spared >= 0; --spared) {
    std::vector<HistoryEdit> others = edits_;
    others.erase(others.begin() + spared);
    edited = outline.messages;
    for (const HistoryEdit& edit : others) edit.apply(edited);
    if (losses_of(edited) <= fewest) edits_ = std::move(others);
  }
}

void HistoryRepair::apply(std::vector<Message>& messages) const {
  for (const HistoryEdit& edit : edits_) edit.apply(messages);
}

}  // namespace octavo::chat
