"""Several devices that run one kernel, and reach each other only by messages."""
