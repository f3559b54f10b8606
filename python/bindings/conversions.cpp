#include "conversions.h"

#include <algorithm>

#include "base/base64.h"
#include "formats/picture/picture_file.h"
#include "text/chat/content_parts.h"

namespace octavo::python {
namespace {

nb::object member(nb::handle object, const char* key) {
  if (!nb::isinstance<nb::dict>(object)) throw nb::type_error("a message and its parts must be dictionaries");
  return nb::borrow<nb::dict>(object).get(key, nb::none());
}

std::string text_member(nb::handle object, const char* key) {
  const nb::object value = member(object, key);
  return value.is_none() ? "" : as_text(value, std::string("a message's ") + key);
}

std::string part_content(nb::handle part, Chat& chat) {
  for (const char* key : {"image", "image_url", "path", "url"}) {
    if (const nb::object picture = member(part, key); !picture.is_none())
      return chat.add_picture(to_picture(picture));
  }
  return as_text(member(part, "text"), "a part's text");
}

nb::object content_of(const Message& message, const Chat& chat) {
  const std::vector<text::ContentPart> parts = text::PictureFinder(chat).split(message.content);
  if (std::ranges::count(parts, nullptr, &text::ContentPart::picture) == std::ssize(parts))
    return nb::cast(message.content);
  nb::list list;
  for (const text::ContentPart& part : parts) {
    nb::dict entry;
    if (part.picture == nullptr) {
      entry["type"] = "text";
      entry["text"] = std::string(part.text);
    } else {
      entry["type"] = "image";
      entry["image"] = nb::bytes(part.picture->impl().file.data(), part.picture->impl().file.size());
    }
    list.append(entry);
  }
  return {list};
}

}  // namespace

std::string as_text(nb::handle value, const std::string& name) {
  return as<std::string>(value, name, "a string of valid Unicode");
}

std::string as_json(nb::handle value) {
  return as_text(
      nb::isinstance<nb::str>(value) ? nb::borrow(value) : nb::module_::import_("json").attr("dumps")(value),
      "JSON");
}

std::string to_path(nb::handle path) {
  const auto bytes = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(path));
  std::string text(bytes.c_str(), bytes.size());
  if (text.find('\0') != text.npos) throw nb::value_error("a path or an option holds a NUL");
  return text;
}

Array to_array(std::vector<float> values, std::initializer_list<std::size_t> shape) {
  auto owned = std::make_unique<std::vector<float>>(std::move(values));
  const nb::capsule owner(owned.get(),
                          [](void* vector) noexcept { delete static_cast<std::vector<float>*>(vector); });
  return {owned.release()->data(), shape, owner};
}

Picture to_picture(nb::handle given) {
  if (nb::isinstance<nb::dict>(given)) return to_picture(member(given, "url"));
  if (nb::isinstance<nb::bytes>(given)) {
    const auto bytes = nb::borrow<nb::bytes>(given);
    return Picture::from_bytes({bytes.c_str(), bytes.size()});
  }
  if (nb::hasattr(given, "getexif")) {
    const nb::object file = nb::module_::import_("io").attr("BytesIO")();
    given.attr("convert")("RGBA").attr("save")(file, "PNG", nb::arg("compress_level") = 1,
                                               nb::arg("exif") = given.attr("getexif")());
    return to_picture(file.attr("getvalue")());
  }
  const std::string text = to_path(given);
  if (text.starts_with("http://") || text.starts_with("https://"))
    throw nb::value_error("Octavo fetches no URL; download the picture, and give its bytes");
  const std::optional<std::string_view> base64 = base::base64_of_data_url(text);
  return base64 ? Picture::from_bytes(base::from_base64(*base64).value_or("?")) : Picture::from_file(text);
}

bool is_chat(nb::handle prompt) {
  return nb::isinstance<nb::list>(prompt) && nb::len(prompt) > 0 && nb::isinstance<nb::dict>(prompt[0]);
}

Message to_message(nb::handle given, Chat& chat) {
  Message message{as_text(member(given, "role"), "a message's role"),
                  "",
                  text_member(given, "reasoning_content"),
                  {},
                  text_member(given, "tool_call_id"),
                  text_member(given, "name")};
  if (const nb::object parts = member(given, "content"); nb::isinstance<nb::list>(parts)) {
    for (const nb::handle part : parts) message.content += part_content(part, chat);
  } else {
    message.content = text_member(given, "content");
  }
  if (const nb::object calls = member(given, "tool_calls"); !calls.is_none()) {
    for (const nb::handle call : calls) {
      const nb::object function = member(call, "function");
      message.tool_calls.push_back(
          {text_member(call, "id"), text_member(function, "name"), as_json(member(function, "arguments"))});
    }
  }
  return message;
}

Chat to_chat(nb::handle messages, nb::handle tools, nb::handle variables) {
  Chat chat;
  if (!variables.is_none() && nb::len(variables) > 0) chat.template_variables = as_json(variables);
  for (const nb::handle message : messages) chat.messages.push_back(to_message(message, chat));
  if (tools.is_none()) return chat;
  for (const nb::handle tool : tools) chat.tools.push_back(as_json(tool));
  return chat;
}

nb::dict to_dictionary(const ToolCall& call) {
  nb::dict function, result;
  function["name"] = call.name;
  function["arguments"] = call.arguments;
  result["id"] = call.id;
  result["type"] = "function";
  result["function"] = function;
  return result;
}

nb::dict to_dictionary(const Message& message, const Chat& chat) {
  nb::dict result;
  result["role"] = message.role;
  result["content"] = content_of(message, chat);
  if (!message.reasoning.empty()) result["reasoning_content"] = message.reasoning;
  if (!message.tool_call_id.empty()) result["tool_call_id"] = message.tool_call_id;
  if (!message.name.empty()) result["name"] = message.name;
  nb::list calls;
  for (const ToolCall& call : message.tool_calls) calls.append(to_dictionary(call));
  if (!message.tool_calls.empty()) result["tool_calls"] = calls;
  return result;
}

Tokens to_tokens(nb::handle prompt, const Tokenizer& tokenizer) {
  if (nb::isinstance<nb::str>(prompt)) {
    const std::string text = as_text(prompt, "the prompt");
    return without_gil([&] { return tokenizer.encode_prompt(text); });
  }
  if (is_chat(prompt)) {
    const Chat chat = to_chat(prompt, nb::none(), nb::none());
    if (!chat.pictures.empty()) throw nb::value_error("only the calls that write an answer take pictures");
    return without_gil([&] { return tokenizer.encode_chat(chat); });
  }
  return as<Tokens>(prompt, "the prompt", "a string, a list of messages or a list of token ids");
}

}  // namespace octavo::python
