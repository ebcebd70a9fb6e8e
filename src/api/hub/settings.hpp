#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace wootz::hub {

// What the variables of huggingface_hub say. docs/guides/language-models.md lists them.
struct Settings {
  static Settings from_environment();

  std::string endpoint;  // With no slash at its end.
  std::filesystem::path cache;
  std::string offline_variable;  // The one that forbids requests, if any does.
  std::string token;
  std::string ca_file, ca_folder;  // Empty for the system's.
  // How long the server may be silent.
  std::chrono::seconds listing_timeout, download_timeout;
};

}  // namespace wootz::hub
