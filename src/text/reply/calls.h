#pragma once

#include "text/reply/syntax.h"

namespace octavo::reply {

// What has been read of a tool call. With more text, a call stays open and its arguments only grow.
struct CallReading {
  bool is_open = false;  // It is certain to be a call.
  std::string name;
  std::string arguments;  // JSON. It ends unclosed if the call is unfinished, or broken beyond repair.
  bool is_whole = false;
};

// Reads the tool calls of one answer.
class CallReader {
 public:
  // `syntax` must have a format for calls, and must outlive this.
  explicit CallReader(const Syntax& syntax);

  enum class Place {
    start,       // Of the answer's text, or of what follows its calls.
    text,        // After some text.
    after_call,  // Right after a call's arguments.
  };

  // Reads a call that starts at the cursor. If there is none, the result is not open and the cursor stays.
  CallReading read(Cursor& cursor, Place place) const;

  // Skips whatever the model has written of the phrase after its last call.
  void skip_tail(Cursor& cursor) const;

 private:
  struct Opening {
    Phrase phrase;
    bool needs_known_name;  // Ordinary text could hold the phrase.
  };

  void add_openings(const Phrase& head);
  CallReading read_after(const Opening& opening, Cursor& cursor) const;
  void read_object(Cursor& cursor, bool needs_known_name, CallReading& call) const;
  void read_tagged(Cursor& cursor, CallReading& call) const;
  bool read_tagged_value(Cursor& cursor, const std::string& key, CallReading& call) const;
  std::optional<std::string> take_key(Cursor& cursor) const;
  const Tool* find_tool(std::string_view name) const;

  const Syntax& syntax_;
  const CallFormat& format_;
  std::vector<std::string> names_;  // Sorted.
  // For the kind `object`, these leave out what is inside a call's braces.
  std::vector<Opening> openings_;
  std::optional<Opening> joint_;
  Phrase tail_;
};

}  // namespace octavo::reply
