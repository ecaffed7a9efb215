// Loads a code object through HSA, and prints the status and the words of its variable `words`.
// A word that lies near the variable `target` is shown as an offset from it.
#include <hsa/hsa.h>

#include <cstdint>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>

static hsa_agent_t gpu;
static hsa_executable_t executable;

static hsa_status_t load(const std::string &bytes) {
  hsa_code_object_reader_t reader;
  hsa_code_object_reader_create_from_memory(bytes.data(), bytes.size(), &reader);
  hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr,
                            &executable);
  hsa_executable_agent_global_variable_define(executable, gpu, "supplied", (void *)0x1234500);
  hsa_status_t status =
      hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr);
  hsa_code_object_reader_destroy(reader);
  return status ? status : hsa_executable_freeze(executable, nullptr);
}

static uint64_t query(const char *name, hsa_executable_symbol_info_t attribute) {
  hsa_executable_symbol_t symbol;
  uint64_t answer = 0;
  if (!hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol))
    hsa_executable_symbol_get_info(symbol, attribute, &answer);
  return answer;
}

// Tries every truncation, and each byte inverted. Any status will do, but a crash will not.
static void damage(const std::string &bytes) {
  int refused = 0;
  for (size_t i = 1; i < bytes.size(); i++) {
    std::string changed = bytes;
    changed[i] ^= 0xff;
    for (const std::string &variant : {bytes.substr(0, i), changed}) {
      refused += load(variant) != HSA_STATUS_SUCCESS;
      hsa_executable_destroy(executable);
    }
  }
  printf("refused %d\n", refused);
}

int main(int argc, char **argv) {
  const char *text;
  hsa_status_t status = hsa_init();
  std::ifstream file(argv[1]);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (!status) {
    hsa_iterate_agents([](hsa_agent_t it, void *) { return gpu = it, HSA_STATUS_SUCCESS; }, 0);
    if (argc > 2) damage(bytes);
    status = load(bytes);
  }
  hsa_status_string(status, &text);
  puts(text);
  if (status) return 0;
  auto *words = (uint64_t *)query("words", HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
  uint64_t target = query("target", HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
  for (size_t i = 0; i < query("words", HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE) / 8; i++)
    words[i] - target < 256 ? printf("target+%lu ", words[i] - target) : printf("%#lx ", words[i]);
}
