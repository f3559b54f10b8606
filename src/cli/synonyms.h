#pragma once

#include <map>
#include <string>

// The flags of llama.cpp and Ollama that mean the same as one of Octavo's. An empty one is always in effect.
namespace octavo::cli {

inline std::map<std::string, std::string> generation_synonyms() {
  return {{"--temp", "--temperature"},
          {"--repeat-penalty", "--repetition-penalty"},
          {"--typical", "--typical-p"},
          {"-s", "--seed"},
          {"--predict", "--max-tokens"},
          {"--n-predict", "--max-tokens"},
          {"-r", "--stop"},
          {"--reverse-prompt", "--stop"},
          {"-sys", "--system"},
          {"--system-prompt", "--system"},
          {"--think", "--thinking"},
          {"-rea", "--thinking"},
          {"--reasoning", "--thinking"},
          {"--reasoning-budget", "--thinking-budget"},
          {"--hidethinking", "--hide-thinking"},
          {"--ctx-size", "--context"},
          {"-b", "--chunk"},
          {"--batch-size", "--chunk"},
          {"-hf", "--model"},
          {"--hf-repo", "--model"},
          {"-md", "--draft"},
          {"--model-draft", "--draft"},
          {"--jinja", ""}};
}

inline std::map<std::string, std::string> server_synonyms() {
  std::map<std::string, std::string> all = generation_synonyms();
  all.insert({{"-a", "--alias"},
              {"-np", "--parallel"},
              {"--no-webui", "--no-page"},
              {"--no-ui", "--no-page"},
              {"--sleep-idle-seconds", "--unload-after"},
              {"--metrics", ""},
              {"--no-slots", ""},
              {"--embedding", ""},
              {"--embeddings", ""},
              {"-cb", ""},
              {"--cont-batching", ""},
              {"-kvu", ""},
              {"--kv-unified", ""}});
  return all;
}

}  // namespace octavo::cli
