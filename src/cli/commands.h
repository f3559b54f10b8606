#pragma once

#include "cli/arguments.h"

namespace octavo::cli {

void run(const Arguments& arguments);
void chat(const Arguments& arguments);
void serve(const Arguments& arguments);
void embed(const Arguments& arguments);
void rerank(const Arguments& arguments);
void tokenize(const Arguments& arguments);
void perplexity(const Arguments& arguments);
void bench(const Arguments& arguments);
void info(const Arguments& arguments);
void check_device(const Arguments& arguments);
void export_graphs(const Arguments& arguments);
void train_head(const Arguments& arguments);
void pull(const Arguments& arguments);
void list(const Arguments& arguments);
void remove(const Arguments& arguments);

}  // namespace octavo::cli
