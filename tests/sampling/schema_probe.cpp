// Answers test_schemas.py, one line of JSON for each line that it reads. A request has a "schema" or a
// structural "tag", the "texts" to try, and a number of random "walks".

#include <iostream>

#include "octavo/error.h"
#include "sampling/writer.h"

namespace {

using octavo::formats::OrderedJson;
using octavo::sampling::Writer;

OrderedJson answer(const Writer& writer, const OrderedJson& request) {
  const auto grammar = request.contains("tag") ? writer.compiler().structural_tag(request["tag"].dump())
                                               : writer.compiler().json(request["schema"].dump());
  OrderedJson reply{{"allowed", OrderedJson::array()}, {"walks", OrderedJson::array()}};
  for (const OrderedJson& text : request["texts"]) {
    if (writer.can_write(grammar, text.get<std::string>())) reply["allowed"].push_back(text);
  }
  for (std::uint64_t seed = 0; seed < request["walks"]; ++seed) {
    const OrderedJson& allowed = reply["allowed"];
    const std::string hint = seed % 2 == 0 && !allowed.empty() ? allowed[seed / 2 % allowed.size()] : "";
    if (const auto text = writer.walk(grammar, seed, hint)) reply["walks"].push_back(*text);
  }
  return reply;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): a crash fails the test.
  // As in a real vocabulary, many pieces cross from one part of the JSON to the next.
  const Writer writer({"{\"",          "\":",  "\":\"", "\",\"", "\",",      "\"}", "\"]",   "[\"",  "[1,1]",
                       "[\"a\",\"a\"", "],[",  "},{",   "\":[",  " \"",      "\"a", "ab",    "aaaa", "a\"",
                       "10",           "00",   ".0",    "1,",    "\\\"",     "\\n", "\\u00", "é",    "🦉",
                       "\xa9 ",        "true", ">\n",   "\n</",  "null,null"});
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    try {
      std::cout << answer(writer, OrderedJson::parse(line)) << '\n';
    } catch (const octavo::Error& error) {
      std::cout << OrderedJson{{"error", error.what()}} << '\n';
    }
  }
}
