#include <new>

#include "base/os/stream.h"
#include "cli/arguments.h"
#include "cli/console.h"

namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

}  // namespace

int main(int argc, char** argv) {
  namespace cli = octavo::cli;
  octavo::base::prepare_standard_streams();
  try {
    if (const auto arguments = cli::parse_arguments(argc, argv)) arguments->command(*arguments);
    return 0;
  } catch (const std::bad_alloc&) {
    cli::note(
        "octavo: out of memory; use a smaller model, --weights q4, or a lower --cache-memory or --chunk");
    return kFailed;
  } catch (const std::exception& error) {
    cli::note(std::string("octavo: ") + error.what());
    const auto* own = dynamic_cast<const octavo::Error*>(&error);
    return own != nullptr && own->kind() == octavo::Error::Kind::invalid_argument ? kWrongUsage : kFailed;
  }
}
