"""The local viewer: a suite's runs, comparisons and cases as pages. It needs the extra `view`."""
