#include <map>
#include <new>

#include "base/os/signals.h"
#include "cli/commands.h"
#include "cli/console.h"

int main(int argc, char** argv) {
  namespace cli = octavo::cli;
  octavo::base::ignore_write_signals();
  try {
    const std::map<std::string, void (*)(const cli::Arguments&)> commands{{"run", cli::run},
                                                                          {"chat", cli::chat},
                                                                          {"serve", cli::serve},
                                                                          {"tokenize", cli::tokenize},
                                                                          {"perplexity", cli::perplexity},
                                                                          {"bench", cli::bench},
                                                                          {"info", cli::info},
                                                                          {"pull", cli::pull},
                                                                          {"list", cli::list},
                                                                          {"rm", cli::remove},
                                                                          {"train-head", cli::train_head}};
    if (const auto arguments = cli::parse_arguments(argc, argv)) commands.at(arguments->command)(*arguments);
    return 0;
  } catch (const std::bad_alloc&) {
    cli::note(
        "octavo: out of memory; use a smaller model, --weights q4, or a lower --cache-memory or --chunk");
    return 1;
  } catch (const std::exception& error) {
    cli::note(std::string("octavo: ") + error.what());
    const auto* own = dynamic_cast<const octavo::Error*>(&error);
    return own != nullptr && own->kind() == octavo::Error::Kind::invalid_argument ? 2 : 1;
  }
}
