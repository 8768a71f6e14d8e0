# Every operator, in the order in which they are listed.
#
# operator(NAME SCHEMA PATH...) gives the function that returns its schema, and the folders and files
# that it needs beside what its family shares. A source belongs to the longest path that matches it.
operator(RoiAlign roi_align_schema pooling/roi_align/)
operator(PsRoiAlign ps_roi_align_schema pooling/ps_roi_align/ pooling/roi_align/)
operator(RoiPool roi_pool_schema pooling/roi_pool/)
operator(PsRoiPool ps_roi_pool_schema pooling/ps_roi_pool/)
operator(DeformablePsRoiPool deformable_ps_roi_pool_schema pooling/deformable_ps_roi_pool/)
operator(PriorBox prior_box_schema decoding/prior_box/)
operator(PriorBoxClustered prior_box_clustered_schema decoding/prior_box/)
operator(YoloBoxHead yolo_box_head_schema decoding/yolo_box_head/)
operator(MultiLevelRoiAlign multi_level_roi_align_schema pooling/multi_level_roi_align/ pooling/roi_align/)
operator(RoiAlignRotated roi_align_rotated_schema pooling/roi_align_rotated/)
operator(Nms nms_schema selection/nms/)
operator(NmsRotated nms_rotated_schema selection/nms_rotated/)
operator(YoloBox yolo_box_schema decoding/yolo_box/)
operator(RegionYolo region_yolo_schema decoding/region_yolo/)
operator(DetectionOutput detection_output_schema selection/detection_output/)
operator(GenerateProposals generate_proposals_schema selection/generate_proposals/)
operator(SelectDetections select_detections_schema selection/select_detections/)
operator(Concat concat_schema tensor/concat/)
operator(PairwiseIou pairwise_iou_schema selection/pairwise_iou/)
operator(Anchors anchors_schema decoding/anchors/)
operator(DefaultBoxes default_boxes_schema decoding/anchors/)
operator(Proposal proposal_schema selection/proposal/ selection/pyramid/ selection/heads/)
operator(RoiDetections roi_detections_schema selection/roi_detections/ selection/heads/)
operator(DenseDetections dense_detections_schema selection/pyramid/ selection/heads/)
operator(Match match_schema selection/match/)
operator(DeformableAttention deformable_attention_schema sampling/)

# NAMEBackward brings NAME along.
operator(RoiAlignBackward roi_align_backward_schema pooling/backward/ pooling/roi_align/backward)
operator(PsRoiAlignBackward ps_roi_align_backward_schema pooling/backward/ pooling/roi_align/backward)
operator(RoiPoolBackward roi_pool_backward_schema pooling/backward/ pooling/roi_pool/backward)
operator(PsRoiPoolBackward ps_roi_pool_backward_schema pooling/backward/ pooling/ps_roi_pool/backward)
operator(MultiLevelRoiAlignBackward multi_level_roi_align_backward_schema pooling/backward/
         pooling/roi_align/backward)
operator(RoiAlignRotatedBackward roi_align_rotated_backward_schema pooling/backward/
         pooling/roi_align_rotated/backward)
operator(DeformableAttentionBackward deformable_attention_backward_schema sampling/)
