#pragma once

#include "c/boundary.h"

namespace octavo::c {

Options to_load_options(const octavo_load_options* given);

// Each throws unless `text` is a value of the target's type. A list gains one item.
void parse_setting(std::string_view key, std::string_view text, int& target);
void parse_setting(std::string_view key, std::string_view text, float& target);
void parse_setting(std::string_view key, std::string_view text, std::uint64_t& target);
void parse_setting(std::string_view key, std::string_view text, bool& target);
void parse_setting(std::string_view key, std::string_view text, std::string& target);
void parse_setting(std::string_view key, std::string_view text, Retention& target);
void parse_setting(std::string_view key, std::string_view text, ToolChoice& target);
void parse_setting(std::string_view key, std::string_view text, BeamOptions::Stopping& target);
void parse_setting(std::string_view key, std::string_view text, std::map<Token, float>& target);

template <class Item>
void parse_setting(std::string_view key, std::string_view text, std::vector<Item>& target) {
  parse_setting(key, text, target.emplace_back());
}

template <class Value>
void parse_setting(std::string_view key, std::string_view text, std::optional<Value>& target) {
  parse_setting(key, text, target ? *target : target.emplace());
}

// Reads an octavo_request. A call reads the parts that it takes, and then refuses all others.
class RequestReader {
 public:
  explicit RequestReader(const octavo_request* given);

  template <class Value>
  void read(std::string_view key, Value& target) {
    known_keys_.push_back(key);
    for (const auto& [name, text] : settings_) {
      if (name == key) parse_setting(key, text, target);
    }
  }

  std::stop_token cancel() const;
  std::function<void(int, int)> take_on_progress(const char* stage);
  std::function<void(const ChatEvent&)> take_on_event();

  // It reads all that an answer takes, and then calls `refuse_unread`.
  enum class Events { none, text };
  GenerateOptions generate_options(Events events);

  void refuse_unread() const;

 private:
  octavo_request request_;
  std::vector<std::pair<std::string_view, std::string_view>> settings_;
  std::vector<std::string_view> known_keys_;
};

}  // namespace octavo::c
