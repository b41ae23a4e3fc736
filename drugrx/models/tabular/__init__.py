"""Feature rows, trees and regressions, for the models that need no graph."""
