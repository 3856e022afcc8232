// A place for one process after another, with the tables that the living one has open.
#pragma once

#include "keylake/keylake.h"
#include "world.h"

namespace keylake::simulation {

class Machine {
 public:
  // Its writes go through `services`, if there are any.
  Machine(World& world, std::string name, std::vector<Machine*> services = {})
      : world_(world), name_(std::move(name)), services_(std::move(services)) {}
  Machine(const Machine&) = delete;
  ~Machine() { close(); }

  // If the last has died, a new one.
  std::shared_ptr<Process> process();
  OpenOptions options(const std::shared_ptr<Process>& process) const;
  // Opens it if the process has not.
  Table table(const std::shared_ptr<Process>& process, const std::string& uri);
  void close();

 private:
  World& world_;
  const std::string name_;
  const std::vector<Machine*> services_;
  std::shared_ptr<Process> process_;
  std::map<std::string, Table> tables_;
};

}  // namespace keylake::simulation
