// The whole API. Start at table.h.
#pragma once

#include "keylake/error.h"
#include "keylake/table.h"
#include "keylake/trace.h"
#include "keylake/version.h"
