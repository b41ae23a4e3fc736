# All that the tables and figures need, but for table11, which is on other data.
include: [table01, table02, table03, table04, table05, table06, table07, table08, table09,
          table10, pca, leaderboard]
