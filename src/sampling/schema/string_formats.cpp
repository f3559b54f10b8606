#include "sampling/schema/string_formats.h"

#include <fmt/core.h>

namespace octavo::sampling::schema {
namespace {

// RFC 3339, without the year 0 and leap seconds, which most libraries refuse.
std::string date() {
  const std::string by_four = "(0[48]|[2468][048]|[13579][26])";
  return fmt::format(R"((?!0000)(\d{{4}}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30))"
                     R"(|(0[13578]|1[02])-31)|(\d\d{0}|{0}00)-02-29))",
                     by_four);
}

std::string time_of_day() {
  return R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
}

// ISO 8601, which unlike RFC 3339 lets any unit be left out, and allows fractions of a second.
std::string duration() {
  return R"(P(\d+W|(?!$)(\d+Y)?(\d+M)?(\d+D)?(T(?!$)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?))";
}

std::string ipv4() { return R"(((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4})"; }

std::string ipv6() {
  constexpr int kGroups = 8;
  const std::string group = "[0-9A-Fa-f]{1,4}";
  std::string pattern = fmt::format("({0}:){{7}}{0}|::([Ff]{{4}}:)?{1}", group, ipv4());
  const auto up_to = [&](int count) {
    return count == 0 ? "" : fmt::format("(({0}:){{0,{1}}}{0})?", group, count - 1);
  };
  for (int before = 0; before < kGroups; ++before)
    pattern += '|' + up_to(before) + "::" + up_to(kGroups - 1 - before);
  return pattern;
}

std::string hostname() { return R"([A-Za-z0-9]+((\.|-+)[A-Za-z0-9]+)*)"; }

std::string email() { return R"([\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*@)" + hostname(); }

std::string uuid(std::string_view version, std::string_view variant) {
  return fmt::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-{2}{0}{{3}}-{0}{{12}}", "[0-9A-Fa-f]", version, variant);
}

// RFC 3986.
std::string uri(bool may_be_relative) {
  const auto one = [](std::string_view more) {
    return fmt::format(R"(([\w.~!$&'()*+,;={}-]|%[0-9A-Fa-f]{{2}}))", more);
  };
  const std::string authority = fmt::format(R"(//({}*@)?(\[[0-9A-Fa-f:.]+\]|{}*)(:\d*)?)", one(":"), one(""));
  const std::string path = fmt::format("({0}(/{1}*)?|(?!//){1}*)", authority, one(":@/"));
  return fmt::format(R"(([A-Za-z][A-Za-z0-9+.-]*:{0}){1}(\?{2}*)?(#{2}*)?)",
                     may_be_relative ? "|(?![^/?#]*:)" : "", path, one(":@/?"));
}

// RFC 6570.
std::string uri_template() {
  const std::string variable = R"(\w+(\.\w+)*(:[1-9]\d{0,3}|\*)?)";
  return fmt::format(R"(([\w!#$&()*+,./:;=?@\[\]~-]|%[0-9A-Fa-f]{{2}}|\{{[+#./;?&]?{0}(,{0})*\}})*)",
                     variable);
}

std::string json_pointer() { return "(/([^~]|~[01])*)?"; }

std::string unanchored(std::string_view format) {
  if (format == "date") return date();
  if (format == "time") return time_of_day();
  if (format == "date-time") return date() + 'T' + time_of_day();
  if (format == "duration") return duration();
  if (format == "email") return email();
  if (format == "hostname") return hostname();
  if (format == "ipv4") return ipv4();
  if (format == "ipv6") return ipv6();
  if (format == "uuid") return uuid("[0-9A-Fa-f]", "[0-9A-Fa-f]");
  if (format.size() == 5 && format >= "uuid1" && format <= "uuid8") return uuid(format.substr(4), "[89ABab]");
  if (format == "uri" || format == "uri-reference") return uri(format != "uri");
  if (format == "uri-template") return uri_template();
  if (format == "json-pointer") return json_pointer();
  if (format == "relative-json-pointer") return fmt::format(R"((0|[1-9]\d*)(#|{}))", json_pointer());
  return "";
}

}  // namespace

std::string format_pattern(std::string_view format) {
  const std::string pattern = unanchored(format);
  return pattern.empty() ? pattern : fmt::format("^({})$", pattern);
}

}  // namespace octavo::sampling::schema
