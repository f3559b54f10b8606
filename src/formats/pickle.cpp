#include "formats/pickle.h"

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::formats {
namespace {

constexpr std::size_t kMaxArguments = 16;

}  // namespace

Pickle::Pickle(std::span<const std::byte> bytes, std::string_view source)
    : reader_(bytes, source), source_(source) {
  if (bytes.size() > kMaxBytes) {
    fail(ErrorKind::bad_file,
         "{} lists its tensors in {} bytes, and the limit is {}; convert it to safetensors", source,
         bytes.size(), kMaxBytes);
  }
  while (run_opcode()) {
  }
  top();
}

void Pickle::require(bool is_well_formed) const {
  if (!is_well_formed) reader_.fail_damaged("its list of tensors is not a valid pickle");
}

Pickle::Value& Pickle::top() {
  require(!stack_.empty());
  return *stack_.back();
}

Pickle::Value& Pickle::pop() {
  Value& value = top();
  stack_.pop_back();
  return value;
}

std::vector<const Pickle::Value*> Pickle::pop_items(std::size_t count) {
  require(count <= stack_.size());
  std::vector<const Value*> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
  stack_.resize(stack_.size() - count);
  return items;
}

std::vector<const Pickle::Value*> Pickle::pop_to_mark() {
  require(!marks_.empty() && marks_.back() <= stack_.size());
  const std::size_t count = stack_.size() - marks_.back();
  marks_.pop_back();
  return pop_items(count);
}

void Pickle::push_global(std::string_view module, std::string_view name) {
  const bool known =
      (module == "collections" && name == "OrderedDict") ||
      (module == "torch" && name.ends_with("Storage")) ||
      (module == "torch._utils" && (name == "_rebuild_tensor_v2" || name == "_rebuild_parameter"));
  if (!known) {
    fail(ErrorKind::bad_file,
         "{} asks for {}.{}, but only tensors are read and no code is run; use safetensors", source_,
         base::printable(module), base::printable(name));
  }
  push({.kind = Kind::global, .text = name});
}

void Pickle::push_call() {
  const Value& arguments = pop();
  const Value& function = pop();
  require(function.kind == Kind::global && arguments.items.size() <= kMaxArguments);
  if (function.text == "OrderedDict") return push({Kind::dictionary});
  push({.kind = Kind::call, .text = function.text, .items = arguments.items});
}

void Pickle::set_items(const std::vector<const Value*>& items) {
  require(top().kind == Kind::dictionary && items.size() % 2 == 0);
  top().items.insert(top().items.end(), items.begin(), items.end());
}

// Python numbers memo entries consecutively, so any other index means damage.
void Pickle::remember(std::uint64_t index) {
  require(index == memo_.size());
  memo_.push_back(&top());
}

void Pickle::recall(std::uint64_t index) {
  require(index < memo_.size());
  stack_.push_back(memo_[index]);
}

// The opcodes of protocols 2 to 5 that torch.save uses for tensors, with their names in Python's pickletools.
bool Pickle::run_opcode() {
  const auto integer = [&](std::uint64_t value) { push({Kind::integer, static_cast<std::int64_t>(value)}); };
  const auto tuple = [&](std::vector<const Value*> items) { push({Kind::tuple, 0, {}, std::move(items)}); };
  // clang-format off
  switch (const std::uint64_t opcode = reader_.read<std::uint8_t>()) {
    case '.': return false;                                                             // STOP
    case 0x80: reader_.take(1); break;                                                  // PROTO
    case 0x95: reader_.take(8); break;                                                  // FRAME
    case '(': marks_.push_back(stack_.size()); break;                                   // MARK
    case 'N': case 0x88: case 0x89: push({}); break;                                    // NONE, NEWTRUE, NEWFALSE
    case 'K': integer(reader_.read<std::uint8_t>()); break;                             // BININT1
    case 'M': integer(reader_.read<std::uint16_t>()); break;                            // BININT2
    case 'J': integer(reader_.read<std::int32_t>()); break;                             // BININT
    case 'X': push({Kind::text, 0, reader_.read_string<std::uint32_t>()}); break;       // BINUNICODE
    case 0x8c: push({Kind::text, 0, reader_.read_string<std::uint8_t>()}); break;       // SHORT_BINUNICODE
    case ')': tuple({}); break;                                                         // EMPTY_TUPLE
    case 0x85: case 0x86: case 0x87: tuple(pop_items(opcode - 0x84)); break;            // TUPLE1 to TUPLE3
    case 't': tuple(pop_to_mark()); break;                                              // TUPLE
    case '}': push({Kind::dictionary}); break;                                          // EMPTY_DICT
    case 's': set_items(pop_items(2)); break;                                           // SETITEM
    case 'u': set_items(pop_to_mark()); break;                                          // SETITEMS
    case 'q': remember(reader_.read<std::uint8_t>()); break;                            // BINPUT
    case 'r': remember(reader_.read<std::uint32_t>()); break;                           // LONG_BINPUT
    case 0x94: remember(memo_.size()); break;                                           // MEMOIZE
    case 'h': recall(reader_.read<std::uint8_t>()); break;                              // BINGET
    case 'j': recall(reader_.read<std::uint32_t>()); break;                             // LONG_BINGET
    case 'R': push_call(); break;                                                       // REDUCE
    case 'b': pop(); break;                                                             // BUILD: a module's metadata
    case 'Q': push({Kind::persistent, 0, {}, pop_items(1)}); break;                     // BINPERSID
    // clang-format on
    case 0x8a: {  // LONG1, which is never negative in a tensor
      const std::string_view digits = reader_.read_string<std::uint8_t>();
      std::uint64_t value = 0;
      require(digits.size() <= sizeof(value));
      digits.copy(reinterpret_cast<char*>(&value), digits.size());
      integer(value);
      break;
    }
    case 'c': {  // GLOBAL
      const std::string_view module = reader_.read_line();
      push_global(module, reader_.read_line());
      break;
    }
    case 0x93: {  // STACK_GLOBAL
      const std::string_view name = pop().text;
      push_global(pop().text, name);
      break;
    }
    default:
      fail(ErrorKind::bad_file, "{} holds more than tensors (pickle opcode {:#x}); convert it to safetensors",
           source_, opcode);
  }
  return true;
}

}  // namespace octavo::formats
