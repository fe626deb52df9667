"""`python -m vlm_genai_ros` is `vlm-genai`."""

import sys

from vlm_genai_ros.cli.main import main

sys.exit(main())
