"""The sections below a page's first screen: a module each, with a function `section`."""
