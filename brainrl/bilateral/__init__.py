"""Finding, outlining and measuring a structure that lies once in each hemisphere."""
