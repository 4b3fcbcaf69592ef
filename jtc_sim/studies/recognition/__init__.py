"""Many references against many scenes: matches, and with a truth, ROC curves and confusions."""
