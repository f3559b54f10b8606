#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"

namespace octavo::formats {

// Parses a Python pickle into plain data. A function call is recorded, and never made. Strings are views
// into the input.
class Pickle {
 public:
  struct Value {
    enum class Kind { none, integer, text, tuple, dictionary, global, call, persistent };

    Kind kind = Kind::none;
    std::int64_t integer = 0;
    std::string_view text;            // A string, or the name of a global or a called function.
    std::vector<const Value*> items;  // A tuple's items, a call's arguments, or alternating keys and values.
  };

  static constexpr std::size_t kMaxBytes = std::size_t{1} << 20U;

  // Throws if the pickle names a global that a dictionary of PyTorch tensors does not need.
  Pickle(std::span<const std::byte> bytes, std::string_view source);

  const Value& root() const { return *stack_.back(); }

 private:
  using Kind = Value::Kind;

  bool run_opcode();  // Returns false after the STOP opcode.
  void require(bool is_well_formed) const;
  void push(Value value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  Value& top();
  Value& pop();
  std::vector<const Value*> pop_items(std::size_t count);
  std::vector<const Value*> pop_to_mark();
  void push_global(std::string_view module, std::string_view name);
  void push_call();
  void set_items(const std::vector<const Value*>& items);
  void remember(std::uint64_t index);
  void recall(std::uint64_t index);

  base::ByteReader reader_;
  std::string_view source_;
  std::deque<Value> values_;
  std::vector<Value*> stack_, memo_;
  std::vector<std::size_t> marks_;
};

}  // namespace octavo::formats
