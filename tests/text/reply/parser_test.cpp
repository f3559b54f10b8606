#include <gtest/gtest.h>

#include "text/reply/outline.h"

namespace octavo::testing {
namespace {

using reply::NamedFormat;
using reply::Thinking;

using Cases = std::vector<std::pair<std::string, std::string>>;

void expect_at_every_split(Thinking thinking, std::optional<NamedFormat> named, const Cases& cases) {
  const reply::Syntax syntax{
      thinking, named ? format_named(*named) : reply::AnswerFormat(), {{"f", formats::OrderedJson::parse(R"({
      "properties": {"s": {"type": "string"}, "n": {"type": "integer"}, "b": {"type": "boolean"},
                     "o": {"type": "object"}, "e": {"$ref": "#/$defs/e"}, "m": {"anyOf": [{"type": "string"}, {"type": "null"}]}},
      "$defs": {"e": {"enum": ["1", "2"]}}})")}}};
  for (const auto& [text, expected] : cases) {
    for (std::size_t first = 0; first <= text.size(); ++first) {
      ASSERT_EQ(outline(syntax, text, first, text.size()), expected) << "split at " << first;
      ASSERT_EQ(outline(syntax, text, first, 1), expected) << "byte by byte from " << first;
    }
  }
}

TEST(Reply, ThinkingIsTakenOnlyFromTheStart) {
  expect_at_every_split(Thinking::may_begin, std::nullopt,
                        {{"<think>\nHm < 3\n\nso\n</think>\n\nYes \n", "[reasoning]Hm < 3\n\nso[text]Yes \n"},
                         {"\n<think>\n\n</think>\n\n🦉", "[text]🦉"},
                         {" <thin", "[text] <thin"},
                         {"A <think>b</think>", "[text]A <think>b</think>"},
                         {"<think>cut </thi", "[reasoning]cut </thi"},
                         {"<tool_call>{}</tool_call>", "[text]<tool_call>{}</tool_call>"}});
  expect_at_every_split(Thinking::begun, NamedFormat::hermes,
                        {{R"(a <tool_call>{"name":"f"}</tool_call></think> b)",
                          R"([reasoning]a <tool_call>{"name":"f"}</tool_call>[text]b)"}});
  expect_at_every_split(Thinking::never, std::nullopt, {{"<think>a</think>", "[text]<think>a</think>"}});
}

TEST(Reply, HermesCalls) {
  expect_at_every_split(
      Thinking::may_begin, NamedFormat::hermes,
      {{"<think>a</think>\nLet me see.\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"z\": \"é\", \"a\": "
        "[1]}}\n</tool_call>\n"
        "<tool_call>\n{\"arguments\": \"{\\\"k\\\": 1}\", \"name\": \"g\"}\n</tool_call>\nDone",
        R"([reasoning]a[text]Let me see.[call]f{"z":"é","a":[1]}[call]g{"k":1}[text]Done)"},
       {R"(<tool_call>{"name":"f","arguments":{"s":"}\"</tool_call>\\"}}</tool_call>)",
        R"([call]f{"s":"}\"</tool_call>\\"})"},
       {R"(<tool_call>{"name":"f"})", "[call]f{}"},
       {R"(a <tool_call>{"name":"f","arguments":{"s":"cu)", R"([text]a[call]f{"s":"cu)"},
       {R"(a <tool_call>{"name":"f)", R"([text]a <tool_call>{"name":"f)"},
       {R"(<tool_call>{"name":1}</tool_call> <tool_call>{"name":"f"}</tool_call>)",
        R"([text]<tool_call>{"name":1}</tool_call>[call]f{})"},
       {"Use <tool_call> tags, or <tool ", "[text]Use <tool_call> tags, or <tool "}});
}

TEST(Reply, PythonsTuplesAndLongEscapes) {
  expect_at_every_split(Thinking::never, NamedFormat::lfm,
                        {{R"x(<|tool_call_start|>[f(a=(1, ("x",)), b=())]<|tool_call_end|>)x",
                          R"([call]f{"a":[1,["x"]],"b":[]})"},
                         {R"x(<|tool_call_start|>[f(s="\U0001F989 \U00110000 C:\Users")]<|tool_call_end|>)x",
                          R"([call]f{"s":"🦉 \\U00110000 C:\\Users"})"}});
}

TEST(Reply, SlipsInJsonAreMended) {
  Cases cases;
  for (const auto& [written, meant] :
       Cases{{R"({"n": 98765432109876543210, "x": 1.50e+3}})", R"({"n":98765432109876543210,"x":1.50e+3})"},
             {R"({"a": [1, 2,], "b": 1,}})", R"({"a":[1,2],"b":1})"},
             {R"({"a": "x" "b": 2}})", R"({"a":"x","b":2})"},
             {R"({'a': 'it\'s', b: [True, None]}})", R"({"a":"it's","b":[true,null]})"},
             {"{\"s\": \"a\n\tb\"}}", R"({"s":"a\n\u0009b"})"},
             {R"({"s": "\d+ \u00e9 C:\users"}})", R"({"s":"\\d+ \u00e9 C:\\users"})"},
             {R"({"s": "say "hi" now"}})", R"({"s":"say \"hi\" now"})"},
             {R"({"a": [1, {"b": 2}}})", R"({"a":[1,{"b":2}]})"},
             {R"({"a": 1})", R"({"a":1})"},
             {R"({"a": "x")", R"({"a":"x"})"},
             {R"(null})", "{}"}}) {
    cases.emplace_back(R"(<tool_call>{"name": "f", "arguments": )" + written + "\n</tool_call>",
                       "[call]f" + meant);
  }
  // What cannot be mended leaves arguments that no client can run.
  cases.emplace_back(R"(<tool_call>{"name": "f", "arguments": {"n": 1 + 2}})", R"([call]f{"n":1[text]2}})");
  expect_at_every_split(Thinking::never, NamedFormat::hermes, cases);
}

TEST(Reply, AnXmlValueWithoutItsClosingTagEndsAtTheNextTag) {
  const std::string head = "<tool_call>\n<function=f>\n", tail = "</function>\n</tool_call>";
  expect_at_every_split(
      Thinking::never, NamedFormat::qwen_xml,
      {{head + "<parameter=s>\na\n<parameter=n>\n1\n</parameter>\n" + tail, R"([call]f{"s":"a","n":1})"},
       {head + "<parameter=n>\n1\n</parameter>\n<parameter=s>\na\n" + tail, R"([call]f{"n":1,"s":"a"})"},
       {head + "<parameter=s>\na\n" + tail + "\n" + head + "<parameter=s>\nb\n</parameter>\n" + tail,
        R"([call]f{"s":"a"}[call]f{"s":"b"})"},
       {head + "<parameter=s>\n<parameter=other>\n</parameter>\n" + tail,
        R"([call]f{"s":"<parameter=other>"})"}});
}

TEST(Reply, ArgumentsComeAsTheyAreWritten) {
  for (const auto& [named, start] :
       {std::pair(NamedFormat::hermes, R"(<tool_call>{"name": "f", "arguments": {"s": "a)"),
        {NamedFormat::qwen_xml, "<tool_call>\n<function=f>\n<parameter=s>\na"}}) {
    const reply::Syntax syntax{
        Thinking::never,
        format_named(named),
        {{"f", formats::OrderedJson::parse(R"({"properties": {"s": {"type": "string"}}})")}}};
    reply::Parser parser(syntax);
    EXPECT_EQ(parser.push(start).at(1).text, R"({"s":"a)");
    EXPECT_EQ(parser.push(" b").at(0).text, " b");
  }
}

TEST(Reply, QwenXmlCallsTakeTheirTypesFromTheSchema) {
  const auto call = [](const Cases& parameters) {
    std::string text = "<tool_call>\n<function=f>\n";
    for (const auto& [key, value] : parameters)
      text.append("<parameter=").append(key).append(">\n").append(value).append("\n</parameter>\n");
    return text + "</function>\n</tool_call>";
  };
  expect_at_every_split(
      Thinking::never, NamedFormat::qwen_xml,
      {{"Hm.\n\n" +
            call({{"s", "12"},
                  {"n", "12"},
                  {"b", "True"},
                  {"o", R"({"a": null})"},
                  {"e", "1"},
                  {"m", "null"}}) +
            "\n" + call({}),
        R"([text]Hm.[call]f{"s":"12","n":12,"b":true,"o":{"a":null},"e":"1","m":null}[call]f{})"},
       {call({{"s", "  </function></tool_call>\n\"é\"\n"}, {"n", "many"}}),
        R"([call]f{"s":"  </function></tool_call>\n\"é\"\n","n":"many"})"},
       {"<function=f>\n<parameter=x>[1]</parameter></function>\n</tool_call>", R"([call]f{"x":[1]})"},
       {"<tool_call>\n<function=f>\n<parameter=s>\ncut", R"([call]f{"s":"cut)"}});
}

TEST(Reply, Llama3CallsAreJsonThatNamesATool) {
  expect_at_every_split(
      Thinking::never, NamedFormat::llama3,
      {{R"({"name": "f", "parameters": {"s": "};"}})", R"([call]f{"s":"};"})"},
       {R"(<|python_tag|>{"type": "function", "name": "f", "parameters": {}}; {"name": "f", "parameters": {"n": 1}})",
        R"([call]f{}[call]f{"n":1})"},
       {R"(Well. <|python_tag|>{"name": "f"})", "[text]Well.[call]f{}"},
       {R"( {"name": "Ada", "born": 1815})", R"([text] {"name": "Ada", "born": 1815})"},
       {R"(Say {"name": "f", "parameters": {}})", R"([text]Say {"name": "f", "parameters": {}})"},
       {"{not json", "[text]{not json"}});
}

TEST(Reply, TextIsHeldOnlyWhileItMayBeAMarker) {
  const reply::Syntax syntax{Thinking::may_begin, format_named(NamedFormat::hermes), {{"f"}}};
  reply::Parser parser(syntax);
  EXPECT_EQ(parser.push("Hi <tool").at(0).text, "Hi");
  EXPECT_EQ(parser.push("s").at(0).text, " <tools");
}

}  // namespace
}  // namespace octavo::testing
