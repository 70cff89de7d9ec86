"""Stands in for a browser whose user approves at once: follows the redirects from the page given."""

import sys
import urllib.request

urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1]).read()
