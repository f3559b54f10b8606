// The C API's own rules. test_c_api.py runs its calls on models.

#include <gtest/gtest.h>

#include <string>

#include "c/request_reader.h"

namespace octavo::c {
namespace {

std::string message_of(octavo_error* error) {
  std::string message = octavo_error_message(error);
  octavo_error_free(error);
  return message;
}

TEST(CApi, EveryExceptionBecomesAnErrorWithACode) {
  const auto code_of = [](const auto& thrown) {
    octavo_error* error = guarded([&] { throw thrown; });  // NOLINT(bugprone-exception-escape)
    const octavo_code code = octavo_error_code(error);
    EXPECT_FALSE(message_of(error).empty());
    return code;
  };
  EXPECT_EQ(code_of(Error(ErrorKind::invalid_argument, "a")), OCTAVO_INVALID_ARGUMENT);
  EXPECT_EQ(code_of(Error(ErrorKind::context_exceeded, "a")), OCTAVO_CONTEXT_EXCEEDED);
  EXPECT_EQ(code_of(Error(ErrorKind::cancelled, "a")), OCTAVO_CANCELLED);
  EXPECT_EQ(code_of(std::bad_alloc()), OCTAVO_OUT_OF_MEMORY);
  EXPECT_EQ(code_of(std::logic_error("a")), OCTAVO_INTERNAL);
  EXPECT_EQ(code_of(7), OCTAVO_INTERNAL);
  EXPECT_EQ(octavo_error_code(nullptr), OCTAVO_OK);
}

TEST(CApi, OptionsOfEarlierAndLaterVersionsAreRead) {
  struct Later {
    octavo_chat_options known;
    std::uint64_t added;
  } later{{sizeof(Later), 1, "{}", "hermes"}, 0};
  EXPECT_STREQ(read_struct(&later.known).tool_format, "hermes");
  later.added = 1;
  EXPECT_NE(message_of(guarded([&] { read_struct(&later.known); })).find("update Octavo"), std::string::npos);
  later.known.size = offsetof(octavo_chat_options, tool_format);
  EXPECT_STREQ(read_struct(&later.known).template_variables, "{}");
  EXPECT_EQ(read_struct(&later.known).tool_format, nullptr);
  later.known.size = 0;
  EXPECT_NE(message_of(guarded([&] { read_struct(&later.known); })).find("size"), std::string::npos);
}

GenerateOptions options_of(std::vector<octavo_setting> settings) {
  settings.push_back({});
  const octavo_request request{sizeof(request), settings.data()};
  return RequestReader(&request).generate_options(RequestReader::Events::text);
}

TEST(CApi, SettingsAreTypedAndAListsKeyRepeats) {
  const GenerateOptions options = options_of(
      {{"temperature", "0.5"}, {"stop", "a"}, {"stop", "\"b"}, {"logit_bias", "7=-1.5"}, {"dense", "true"}});
  EXPECT_EQ(options.sampling.temperature, 0.5F);
  EXPECT_EQ(options.stop, (std::vector<std::string>{"a", "\"b"}));
  EXPECT_EQ(options.logit_bias.at(7), -1.5F);
  EXPECT_TRUE(options.dense);
  for (const octavo_setting bad : {octavo_setting{"temperature", "0,5"},
                                   {"max_tokens", "99999999999"},
                                   {"max_tokens", ""},
                                   {"dense", "2"},
                                   {"logit_bias", "7"},
                                   {"retention", "x"},
                                   {"stop", nullptr},
                                   {"temprature", "1"}}) {
    EXPECT_NE(message_of(guarded([&] { options_of({bad}); })).find(bad.key), std::string::npos) << bad.key;
  }
}

}  // namespace
}  // namespace octavo::c
