"""What asv tracks for each commit of fwbench."""

import os
import sys

sys.path.append(os.environ["FWBENCH_ASV_PATH"])  # set by the plugin that asv.conf.json names
