#include "server/api/content.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text_file.h"
#include "formats/json_object.h"
#include "server/api/picture_parts.h"
#include "server/broken_text.h"

namespace octavo::server::api {
namespace {

constexpr auto kTextTypes =
    std::to_array<std::string_view>({"text", "input_text", "output_text", "reasoning_text", "summary_text"});

// A plain word for a type such as input_image.
const char* noun_for(std::string_view type) {
  for (const auto& [word, noun] : {std::pair("image", "picture"),
                                   {"screenshot", "picture"},
                                   {"audio", "recording"},
                                   {"video", "video"},
                                   {"document", "document"},
                                   {"input_file", "document"},
                                   {"attachment", "document"}}) {
    if (type.find(word) != type.npos) return noun;
  }
  return type == "file" || type == "files" ? "document" : "block";
}

std::string as_paragraphs(std::initializer_list<std::string> texts) {
  std::string joined;
  for (const std::string& text : texts) {
    if (!text.empty()) joined.append(text).append("\n\n");
  }
  return joined;
}

bool is_typed_part(const Json& part) { return part.is_object() && part.contains("type"); }

}  // namespace

std::size_t newest_user_message(std::span<const Field> messages) {
  for (std::size_t index = messages.size(); index-- > 0;) {
    const Field role = messages[index]["role"];
    if (role.is("user")) return index;
    const bool is_prefill = role.is("assistant") && index + 1 == messages.size();
    if (!is_prefill && !role.is("system") && !role.is("developer")) break;
  }
  return messages.size();
}

std::string ContentReader::placeholder(const Field& field, std::string_view type) const {
  if (unreadable_ == Unreadable::refuse)
    field.refuse(fmt::format("gives '{}', but the model reads only text{}; leave it out",
                             base::printable(type), body_.takes_pictures ? " and pictures in base64" : ""));
  const std::string_view noun = noun_for(type);
  body_.note_changed(fmt::format("{}_left_out", noun));
  return fmt::format("[A {}{} is left out here, because the model {}.]", noun,
                     noun == "block" ? " of type " + base::printable(type) : "",
                     body_.takes_pictures ? "cannot read it" : "reads only text");
}

std::string ContentReader::picture(const Field& data) const {
  try {
    return body_.pictures.emplace_back(read_picture(data)).marker();
  } catch (const Refusal&) {
    if (unreadable_ == Unreadable::refuse) throw;
    body_.note_changed("picture_left_out");
    return "[A picture is left out here, because it cannot be read.]";
  }
}

std::string ContentReader::images(const Field& list) const {
  std::string markers;
  for (const Field& data : body_.takes_pictures ? list.items() : std::vector<Field>())
    markers += picture(data);
  return markers;
}

std::string ContentReader::document_text(const Field& document) const {
  const Field source = document["source"];
  if (!source["type"].is("text") && !source["type"].is("content")) {
    document.accept_all();
    source.accept_all();
    return placeholder(document["type"], "document");
  }
  source.accept_unused({"media_type"});
  return as_paragraphs({document["title"].string_or(""), document["context"].string_or(""),
                        source["type"].is("text") ? source["data"].string() : text(source["content"])});
}

std::string ContentReader::part_text(const Field& part) const {
  if (part.required().is_string()) return part.string();
  part.accept_unused({"cache_control", "prompt_cache_breakpoint", "annotations", "logprobs"});
  const std::string& type = part["type"].string();
  if (std::ranges::count(kTextTypes, type) > 0) return part["text"].string() + attachments(part);
  if (type == "refusal") return part["refusal"].string();
  if (type == "document") return document_text(part);
  if (type == "search_result")
    return as_paragraphs({part["title"].string_or(""), part["source"].string_or(""), text(part["content"])});
  if (type == "tool_reference")
    return fmt::format("[The tool {} can be called.]", part[part["name"] ? "name" : "tool_name"].string());
  if (type == "compaction" && part["content"].is_string()) return as_paragraphs({part["content"].string()});
  if (body_.takes_pictures && picture_data_of(part)) return picture(picture_data_of(part));
  part.accept_all();
  return placeholder(part["type"], type);
}

std::string ContentReader::text(const Field& content) const {
  if (!content || content.is_string()) return content.string_or("");
  if (!content.is_list()) content.refuse("must be a string or a list of parts");
  std::string joined;
  for (const Field& part : content.items()) joined += part_text(part);
  return joined;
}

// Claude Code starts its system prompt with "x-anthropic-billing-header: cc_version=2.1.0; cch=1a2b3;". A
// proxy may have joined the next block to it, so only the pairs are removed.
std::string ContentReader::without_billing_header(std::string text) const {
  constexpr std::string_view kHeader = "x-anthropic-billing-header:";
  const std::size_t begin = text.find(kHeader);
  if (begin == text.npos || (begin > 0 && text[begin - 1] != '\n')) return text;
  const auto skip = [&](const char* bytes, std::size_t at) {
    return std::min(text.find_first_not_of(bytes, at), text.size());
  };
  std::size_t end = skip(" ", begin + kHeader.size());
  while (true) {
    const std::size_t pair_end = std::min(text.find_first_of("; \r\n", end), text.size());
    if (text.find('=', end) >= pair_end) break;
    end = skip("; ", pair_end);
  }
  body_.note_changed("billing_header_left_out");
  return text.erase(begin, skip("\r\n", end) - begin);
}

std::string ContentReader::instructions(const Field& content) const {
  if (!content.is_list()) return without_billing_header(text(content));
  std::string joined;
  for (const Field& part : content.items()) joined += without_billing_header(part_text(part));
  return joined;
}

std::string ContentReader::attachments(const Field& message, bool reads_images) const {
  std::string text;
  for (const char* key :
       {"image", "images", "image_url", "image_urls", "image_data", "audio", "audios", "video", "videos",
        "files", "documents", "attachments", "experimental_attachments"}) {
    if (reads_images && body_.takes_pictures && key == std::string_view("images")) continue;
    if (const Field field = message[key]; !field.is_blank()) text += "\n" + placeholder(field, key);
  }
  return text;
}

std::string ContentReader::result(const Field& content) const {
  const ContentReader reader(body_, Unreadable::replace);
  if (!content || content.is_string()) return reader.text(content);
  const Json& json = content.json();
  if (json.is_array() && std::all_of(json.begin(), json.end(), is_typed_part)) return reader.text(content);
  if (is_typed_part(json) && content["type"].is_string() &&
      (content["type"].is("text") || noun_for(content["type"].string()) == std::string_view("picture")))
    return reader.part_text(content);
  content.accept_all();
  return formats::dump_exact_json(json);
}

std::string ContentReader::arguments(const Field& field) const {
  if (!field || field.is("")) return "";
  std::string text = field.is_string() ? field.string() : formats::dump_exact_json(field.json());
  if (replace_lone_surrogates(text)) body_.note_changed("lone_surrogate_replaced");
  if (!field.is_object() && !formats::parse_json_object(text)) body_.note_changed("broken_arguments_shown");
  return text;
}

void ContentReader::add_message(Message message, const Field& content, std::vector<Message>& messages) const {
  const std::size_t earlier = messages.size();
  if (message.role == "system" || message.role == "tool" || !content.is_list()) {
    message.content.insert(0, message.role == "system" ? instructions(content)
                              : message.role == "tool" ? result(content)
                                                       : text(content));
    return messages.push_back(std::move(message));
  }
  std::string joined;
  for (const Field& block : content.items()) {
    const Field type = block.is_object() ? block["type"] : Field(nullptr, "");
    if (type) block.accept_unused({"cache_control", "signature", "caller"});
    if (type.is("thinking")) {
      message.reasoning += text(block["thinking"]);
    } else if (type.is("redacted_thinking")) {
      block.accept_all();
      body_.note_changed("redacted_thinking_left_out");
    } else if (type.is("tool_use")) {
      message.tool_calls.push_back(
          {block["id"].string_or(""), block["name"].string(), arguments(block["input"])});
    } else if (type.is("tool_result")) {
      messages.push_back(
          {.role = "tool",
           .content = (block["is_error"].boolean_or(false) ? "Error: " : "") + result(block["content"]),
           .tool_call_id = block["tool_use_id"].string_or("")});
    } else {
      joined += part_text(block);
    }
  }
  message.content = std::move(joined.append(message.content));
  if (messages.size() == earlier || !message.content.empty() || !message.tool_calls.empty())
    messages.push_back(std::move(message));
}

}  // namespace octavo::server::api
